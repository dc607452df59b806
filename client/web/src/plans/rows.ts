import type { Plan, SearchResponse } from "../api/messages";

/** A plan as the chart and the table list it. */
export interface Row {
  key: string;
  plan: Plan;
  /** What sets it apart from the search's own plans, if anything. */
  tag: string;
}

/** Names a layout in a URL, whatever its place in a reply. The hash is FNV-1a. */
export function planKey({ cluster, layout }: Plan): string {
  let hash = 0x811c9dc5;
  for (const character of JSON.stringify([cluster, layout])) {
    hash = Math.imul(hash ^ character.charCodeAt(0), 0x01000193);
  }
  return `tp${layout.tp}-pp${layout.pp}-${(hash >>> 0).toString(36)}`;
}

/** The search's plans in its order, then the nearest miss, the goal's and the user's own. */
export function rowsOf({ plans, nearest_miss, goal_plan, current }: SearchResponse): Row[] {
  const rows = new Map<string, Row>();
  const add = (plan: Plan | undefined, tag: string) => {
    if (!plan) return;
    const key = planKey(plan);
    rows.set(key, { key, plan: rows.get(key)?.plan ?? plan, tag });
  };
  for (const plan of plans) add(plan, "");
  add(nearest_miss?.plan, "nearest");
  add(goal_plan, "goal");
  add(current, "yours");
  return [...rows.values()];
}

/** The chosen plan is A, and the one beside it B. */
export const letterOf = (index: number): string => (index === 0 ? "A" : "B");
