import type { Catalog, SearchResponse } from "../api/messages";
import { compact, inGib } from "../format";
import { FRAMEWORKS } from "../state/request";
import type { Edit, Inputs, Texts } from "../state/state";
import { LinesField, NumberField, SelectField, type Complaints } from "./field";
import { FilePicker } from "./file_picker";

const steps = (count: number) => Array.from({ length: count }, (_, step) => step);
const doublings = (first: number, count: number) => steps(count).map((step) => first * 2 ** step);

function modelHint(model: Catalog["models"][number] | undefined): string | undefined {
  if (!model) return undefined;
  const { parameters, active_parameters, layers } = model;
  const active = active_parameters === parameters ? "" : `, ${compact(active_parameters)} active`;
  return `${compact(parameters)} parameters${active}, ${layers} layers`;
}

interface Props {
  inputs: Inputs;
  catalog: Catalog | undefined;
  /** The latest answer, which says what the planner took for the empty fields. */
  search: SearchResponse | undefined;
  complaints: Complaints;
  edit: Edit;
}

export function Form({ inputs, catalog, search, complaints, edit }: Props) {
  const { files } = inputs;
  const field = (id: keyof Texts, label: string) => ({
    id,
    label,
    value: inputs[id],
    complaint: complaints[id],
    onChange: (value: string) => edit({ [id]: value }),
  });
  const named = (entries: { name: string }[] = []) =>
    entries.map(({ name }) => ({ value: name, label: name }));
  const job = search?.resolved.job;
  const cluster =
    search?.resolved.clusters[0] ?? catalog?.clusters.find(({ name }) => name === inputs.cluster);
  const deviceGib = cluster && Math.round(inGib(cluster.device.memory_bytes) * 10) / 10;
  return (
    <form class="inputs" aria-label="The job" onSubmit={(event) => event.preventDefault()}>
      <SelectField
        {...field("model", "Model")}
        options={named(catalog?.models)}
        unset={(files.config ?? files.script ?? files.plan) ? "From the file" : "Choose a model"}
        hint={modelHint(catalog?.models.find(({ name }) => name === inputs.model))}
        onChange={(model) => edit({ model, files: { ...files, config: undefined } })}
      />
      <FilePicker inputs={inputs} complaints={complaints} edit={edit} />
      {files.script && (
        <>
          <LinesField {...field("set", "Script variables")} placeholder="NAME=VALUE" />
          <label class="check">
            <input
              type="checkbox"
              checked={inputs.lenient !== ""}
              onChange={({ currentTarget }) => edit({ lenient: currentTarget.checked ? "1" : "" })}
            />
            Written for another version or a fork
          </label>
        </>
      )}
      <SelectField
        {...field("cluster", "Cluster")}
        options={named(catalog?.clusters)}
        unset={(files.cluster ?? files.plan) ? "From the file" : "Default"}
        hint={cluster?.description}
        onChange={(name) => edit({ cluster: name, files: { ...files, cluster: undefined } })}
      />
      <NumberField
        {...field("gpus", "GPUs")}
        stops={doublings(1, 15)}
        assumed={search?.counts[0]?.gpus}
      />
      <NumberField
        {...field("hbm", "HBM a GPU (GiB)")}
        stops={steps(Math.floor(deviceGib ?? 80)).map((step) => step + 1)}
        assumed={deviceGib}
      />
      <NumberField
        {...field("seq", "Sequence length")}
        stops={doublings(512, 12)}
        assumed={job?.seq_length}
      />
      <NumberField
        {...field("batch", "Global batch")}
        stops={doublings(1, 16)}
        assumed={job?.global_batch_size}
      />
      <SelectField
        {...field("framework", "Framework")}
        options={FRAMEWORKS}
        unset={files.plan ? "From the file" : "Default (Megatron)"}
      />
    </form>
  );
}
