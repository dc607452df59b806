import { strFromU8, strToU8 } from "fflate";
import type { Inputs } from "./state";

export const MAX_FILE_BYTES = 16 * 2 ** 20;

/** For each kind of file: its title, and the fields that would override what it says. */
export const FILE_KINDS = {
  config: { title: "Model config", clears: { model: "" } },
  script: {
    title: "Launch script",
    clears: { model: "", gpus: "", seq: "", batch: "", framework: "" },
  },
  cluster: { title: "Cluster file", clears: { cluster: "" } },
  plan: {
    title: "Saved plan",
    clears: { model: "", cluster: "", gpus: "", hbm: "", seq: "", batch: "", framework: "" },
  },
};

export type FileKind = keyof typeof FILE_KINDS;
export const FILE_KIND_NAMES = Object.keys(FILE_KINDS) as FileKind[];

/** Sent as it lies on disk: the server knows the encodings. */
export interface UserFile {
  name: string;
  bytes: Uint8Array;
}

export type Files = Partial<Record<FileKind, UserFile>>;

export const toBase64 = (bytes: Uint8Array): string => btoa(strFromU8(bytes, true));
export const fromBase64 = (text: string): Uint8Array => strToU8(atob(text), true);

function kindOf({ name, bytes }: UserFile): FileKind {
  // Without white space, a BOM and UTF-16's zero bytes.
  const start = strFromU8(bytes.subarray(0, 1024), true).replace(/[^!-~]/g, "");
  if (/^\{"format_?version"/i.test(start) && /"estimator_?version"/i.test(start)) return "plan";
  if (/\.ya?ml$/i.test(name)) return "cluster";
  return /\.json$/i.test(name) || start.startsWith('{"') ? "config" : "script";
}

export function withFile(inputs: Inputs, file: UserFile): Inputs {
  const kind = kindOf(file);
  return { ...inputs, ...FILE_KINDS[kind].clears, files: { ...inputs.files, [kind]: file } };
}
