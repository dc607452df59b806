import { useMemo } from "preact/hooks";
import type { ClusterSpec, Layout } from "../api/messages";
import { paint } from "../charts/figure";
import { counted, whole } from "../format";
import { groupsOf, holds, linkOf, nodesOf, placeIn, type Group } from "../plans/groups";

const MAX_GPUS_DRAWN = 2048;
const MAX_GPUS_NUMBERED = 128;
const STAGE_COLORS = ["blue", "teal", "violet", "amber"];

const range = (start: number, end: number) =>
  Array.from({ length: end - start }, (_, i) => start + i);

function nodeGrid(layout: Layout, perNode: number, lit: Group | undefined) {
  const groups = groupsOf(layout);
  const stages = groups.find(({ name }) => name === "pp");
  const drawn = Math.min(layout.gpus, MAX_GPUS_DRAWN);
  const numbered = drawn <= MAX_GPUS_NUMBERED;
  const cell = (rank: number) => {
    const color = STAGE_COLORS[(stages ? placeIn(stages, rank) : 0) % STAGE_COLORS.length];
    const places = groups.map((group) => `${group.name.toUpperCase()} ${placeIn(group, rank)}`);
    return (
      <i
        key={rank}
        class={lit && holds(lit, rank) ? "lit" : undefined}
        style={{ "--stage": paint(color ?? "grey") }}
        title={[`Rank ${rank}`, ...places].join(", ")}
      >
        {numbered && rank}
      </i>
    );
  };
  return (
    <div
      class={`nodes ${numbered ? "few" : drawn <= 512 ? "many" : "very-many"}`}
      style={{ "--columns": Math.min(perNode, drawn, 4) }}
      role="img"
      aria-label="The GPUs of each node, coloured by pipeline stage"
    >
      {range(0, Math.ceil(drawn / perNode)).map((node) => (
        <div key={node}>
          {range(node * perNode, Math.min(drawn, (node + 1) * perNode)).map(cell)}
        </div>
      ))}
    </div>
  );
}

interface Props {
  layout: Layout;
  cluster: ClusterSpec;
  /** The dimension whose first group stands out. */
  group: string;
}

export function PlacementView({ layout, cluster, group }: Props) {
  const perNode = cluster.gpus_per_node;
  const grid = useMemo(
    () =>
      nodeGrid(
        layout,
        perNode,
        groupsOf(layout).find(({ name }) => name === group),
      ),
    [layout, perNode, group],
  );
  return (
    <>
      {grid}
      <p class="caption">
        A box is a node and a colour a pipeline stage; rank 0's {group.toUpperCase()} group is
        solid.
        {layout.gpus > MAX_GPUS_DRAWN && ` The first ${whole(MAX_GPUS_DRAWN)} GPUs are drawn.`}
      </p>
      <ul class="links">
        {groupsOf(layout).map((each) => (
          <li key={each.name}>
            <b>
              {each.name.toUpperCase()} {each.size}
            </b>{" "}
            in {counted(nodesOf(each, perNode), "node")}, over {linkOf(each, layout.gpus, cluster)}
          </li>
        ))}
      </ul>
    </>
  );
}
