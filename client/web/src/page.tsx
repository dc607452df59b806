import { useCallback, useMemo, useState } from "preact/hooks";
import { Client, type Fault } from "./api/client";
import type { NearestMiss, View } from "./api/messages";
import { askPlans, askScaling } from "./api/questions";
import { useReply } from "./api/use_reply";
import type { Complaints } from "./form/field";
import { Form } from "./form/form";
import { TokenForm } from "./form/token_form";
import { placeOf } from "./state/request";
import type { Edit, Inputs } from "./state/state";
import { fragmentOf, useUrlState } from "./state/url";
import { viewOf } from "./views/front_card";
import { NothingFits } from "./views/nothing_fits";
import { Results } from "./views/results";
import { Banner } from "./widgets/banner";
import { CopyButton } from "./widgets/copy_button";

const OFFERED: View[] = ["VIEW_FRONT", "VIEW_SHORTLIST"];

function complaintsOf(
  inputs: Inputs,
  fault: Fault | undefined,
  miss: NearestMiss | undefined,
  edit: Edit,
): Complaints {
  if (fault) {
    const place = placeOf(fault, inputs);
    // Beside a field its name says nothing new; beside a file it names the key or the flag.
    const message = place?.endsWith("_file")
      ? fault.message
      : fault.message.replace(`${fault.field}: `, "");
    return place ? { [place]: message } : {};
  }
  const nothingFits = miss && (
    <NothingFits miss={miss} onGpus={(gpus) => edit({ gpus: String(gpus) })} />
  );
  return { [inputs.hbm ? "hbm" : "gpus"]: nothingFits };
}

/** The form, and results that follow it. */
export function Page() {
  const [state, edit, choose] = useUrlState();
  const { inputs, choice } = state;
  // A new client asks everything again.
  const [client, setClient] = useState(() => new Client());
  const view = viewOf(choice.view, OFFERED);

  const catalog = useReply(
    useCallback((signal: AbortSignal) => client.call("list-catalog", {}, signal), [client]),
  );
  const {
    value: answer,
    fault,
    pending,
  } = useReply(useMemo(() => askPlans(client, inputs, view), [client, inputs, view]));
  const outdated = pending || fault !== undefined;
  const scaling = useReply(
    useMemo(
      () => (answer && !outdated ? askScaling(client, answer) : undefined),
      [client, answer, outdated],
    ),
  );
  const pickCount = useCallback(
    ({ gpus }: { gpus: number }) => edit({ gpus: String(gpus) }),
    [edit],
  );

  // Left alone while only the form changes, so that a keystroke redraws no chart.
  const results = useMemo(
    () =>
      answer && (
        <Results
          search={answer.search}
          details={answer.details}
          offered={OFFERED}
          scaling={{ value: scaling.value, fault: scaling.fault, pending: scaling.pending }}
          choice={choice}
          choose={choose}
          onPickCount={pickCount}
        />
      ),
    [answer, scaling.value, scaling.fault, scaling.pending, choice, choose, pickCount],
  );

  return (
    <>
      <Banner tagline="How to lay out LLM training">
        <CopyButton label="Copy link" text={() => new URL(fragmentOf(state), location.href).href} />
      </Banner>
      <main class="page">
        <Form
          inputs={inputs}
          catalog={catalog.value}
          search={answer?.search}
          complaints={complaintsOf(inputs, fault, answer?.search.nearest_miss, edit)}
          edit={edit}
        />
        <div class="answer">
          {fault?.status === 401 ? (
            <TokenForm
              refused={client.token !== ""}
              onToken={(token) => setClient(new Client(token))}
            />
          ) : fault && !placeOf(fault, inputs) ? (
            <div class="complaint" role="alert">
              <p>{fault.message}</p>
              <button type="button" onClick={() => setClient(new Client())}>
                Try again
              </button>
            </div>
          ) : (
            !answer && (
              <p class="caption">
                {fault ? "Correct the marked field to see plans." : "Searching…"}
              </p>
            )
          )}
          <div aria-busy={pending} inert={fault !== undefined}>
            {results}
          </div>
        </div>
      </main>
    </>
  );
}
