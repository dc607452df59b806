import { useCallback, useLayoutEffect, useState } from "preact/hooks";
import {
  FILE_KINDS,
  FILE_KIND_NAMES,
  MAX_FILE_BYTES,
  withFile,
  type UserFile,
} from "../state/files";
import type { Edit, Inputs } from "../state/state";
import { pack } from "../state/url";
import { Complaint, type Complaints } from "./field";

async function read(file: File): Promise<UserFile> {
  if (file.size > MAX_FILE_BYTES) {
    throw new Error(`${file.name} is over 16 MiB. Of a training log, the first lines are enough.`);
  }
  const buffer = await file.arrayBuffer().catch(() => {
    throw new Error(`${file.name} cannot be read. If it is a folder, add the config.json in it.`);
  });
  return { name: file.name, bytes: new Uint8Array(buffer) };
}

/** Takes files dropped anywhere, and text pasted outside a field. True during a drag. */
function useDropAndPaste(add: (files: File[]) => void): boolean {
  const [dragging, setDragging] = useState(false);
  useLayoutEffect(() => {
    const listening = new AbortController();
    const on = <Type extends keyof WindowEventMap>(
      type: Type,
      listener: (event: WindowEventMap[Type]) => void,
    ) => addEventListener(type, listener, { signal: listening.signal });
    on("dragover", (event) => {
      if (!event.dataTransfer?.types.includes("Files")) return;
      event.preventDefault();
      setDragging(true);
    });
    on("dragleave", (event) => setDragging(event.relatedTarget !== null));
    on("drop", (event) => {
      setDragging(false);
      if (!event.dataTransfer?.files.length) return;
      event.preventDefault();
      add([...event.dataTransfer.files]);
    });
    on("paste", (event) => {
      const text = event.clipboardData?.getData("text") ?? "";
      const typing = (event.target as Element).matches("textarea, .number, [type=password]");
      // Only what looks like flags or JSON, so that a stray paste does not replace the inputs.
      if (!typing && /(^|\s)--\w|^\s*\{/.test(text)) add([new File([text], "pasted text")]);
    });
    return () => listening.abort();
  }, [add]);
  return dragging;
}

interface Props {
  inputs: Inputs;
  complaints: Complaints;
  edit: Edit;
}

export function FilePicker({ inputs, complaints, edit }: Props) {
  const [refusal, setRefusal] = useState("");
  const add = useCallback(
    (files: File[]) => {
      setRefusal("");
      Promise.all(files.map(read)).then(
        (added) => edit(added.reduce(withFile, inputs)),
        (error: Error) => setRefusal(error.message),
      );
    },
    [inputs, edit],
  );
  const dragging = useDropAndPaste(add);
  return (
    <div class="files">
      <label class={dragging ? "drop dragging" : "drop"}>
        <input
          type="file"
          multiple
          onChange={({ currentTarget }) => {
            add([...(currentTarget.files ?? [])]);
            currentTarget.value = ""; // The same file may be chosen again, edited.
          }}
        />
        <span>
          <b>Choose</b>, drop or paste a config.json, a launch script or a cluster file
        </span>
      </label>
      <Complaint id="files">{refusal}</Complaint>
      {FILE_KIND_NAMES.map((kind) => {
        const file = inputs.files[kind];
        const remove = () => edit({ files: { ...inputs.files, [kind]: undefined } });
        return (
          file && (
            <div key={kind}>
              <div class="file">
                <div>
                  <b>{file.name}</b>
                  <p class="caption">
                    {FILE_KINDS[kind].title} ·{" "}
                    {pack(file) ? "the link holds its text" : "too long for the link"}
                  </p>
                </div>
                <button type="button" aria-label={`Remove ${file.name}`} onClick={remove}>
                  ×
                </button>
              </div>
              <Complaint id={`${kind}_file`}>{complaints[`${kind}_file`]}</Complaint>
            </div>
          )
        );
      })}
    </div>
  );
}
