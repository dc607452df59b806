import type { Files } from "./files";

/** The form's text fields, by their names in the URL. An empty one leaves the planner to choose. */
export const NO_TEXTS = {
  model: "",
  cluster: "",
  gpus: "",
  hbm: "",
  seq: "",
  batch: "",
  framework: "",
  set: "",
  lenient: "",
};

/** What is on show, by its names in the URL. An empty one is the default. */
export const NO_CHOICE = {
  view: "",
  /** A column, after "-" if descending. */
  sort: "",
  plan: "",
  versus: "",
  group: "",
  format: "",
};

export type Texts = typeof NO_TEXTS;
export type Inputs = Texts & { files: Files };
export type Choice = typeof NO_CHOICE;

export interface State {
  inputs: Inputs;
  choice: Choice;
}

export type Edit = (change: Partial<Inputs>) => void;
export type Choose = (change: Partial<Choice>) => void;

/** What a URL without inputs shows. */
export const EXAMPLE: Inputs = {
  ...NO_TEXTS,
  model: "llama3-70b",
  cluster: "dgx-h100",
  gpus: "64",
  files: {},
};
