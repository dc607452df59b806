import type { ComponentChildren } from "preact";
import { useEffect, useMemo } from "preact/hooks";
import type { Details } from "../api/details";
import type { CountResult, SearchResponse, View } from "../api/messages";
import type { Reply } from "../api/use_reply";
import { rowsOf } from "../plans/rows";
import type { Choice, Choose } from "../state/state";
import { FrontCard, viewOf } from "./front_card";
import { Colophon, Overview, titleOf } from "./overview";
import { PlanCards } from "./plan_cards";
import { ScalingCard } from "./scaling_card";

interface Props {
  search: SearchResponse;
  /** The views that the reader can switch between. */
  offered: View[];
  scaling: Reply<SearchResponse> | undefined;
  details: Details;
  choice: Choice;
  choose: Choose;
  onPickCount?: (count: CountResult) => void;
  /** Below the overview. */
  children?: ComponentChildren;
}

/** All views of one search, for the page and the report alike. */
export function Results({
  search,
  offered,
  scaling,
  details,
  choice,
  choose,
  onPickCount,
  children,
}: Props) {
  const rows = useMemo(() => rowsOf(search), [search]);
  const chosen = useMemo(() => {
    const first =
      rows.find(({ key }) => key === choice.plan) ??
      rows.find(({ tag }) => tag === "goal") ??
      rows[0];
    const second = rows.find((row) => row.key === choice.versus && row !== first);
    return [first, second].filter((row) => row !== undefined);
  }, [rows, choice.plan, choice.versus]);
  useEffect(() => {
    document.title = `${titleOf(search)} · meshplan`;
  }, [search]);
  return (
    <div class="results">
      <Overview search={search} />
      {children}
      {(search.plans.length > 0 || rows.length > 1) && (
        <FrontCard
          rows={rows}
          chosen={chosen}
          view={viewOf(choice.view, offered) ?? search.view}
          offered={offered}
          sort={choice.sort}
          choose={choose}
        />
      )}
      {rows.length > 0 && (
        <PlanCards
          chosen={chosen}
          resolved={search.resolved}
          details={details}
          choice={choice}
          choose={choose}
        />
      )}
      {scaling && <ScalingCard reply={scaling} shown={chosen[0]?.plan} onPick={onPickCount} />}
      <Colophon resolved={search.resolved} />
    </div>
  );
}
