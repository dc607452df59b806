import js from "@eslint/js";
import hooks from "eslint-plugin-react-hooks";
import ts from "typescript-eslint";

const NO_MARKUP = "Users' text must stay text: build elements, not markup.";

export default ts.config(
  { ignores: ["dist", "generated"] },
  js.configs.recommended,
  {
    files: ["src/**/*.{ts,tsx}"],
    extends: [ts.configs.recommendedTypeChecked, hooks.configs["recommended-latest"]],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      "no-restricted-syntax": [
        "error",
        { selector: "JSXAttribute[name.name='dangerouslySetInnerHTML']", message: NO_MARKUP },
        { selector: "Identifier[name=/^(inner|outer|insertAdjacent)HTML$/]", message: NO_MARKUP },
      ],
    },
  },
  {
    // Tests hold code for Node and, in evaluate(), for the browser.
    files: ["test/*.js"],
    rules: { "no-undef": "off" },
  },
);
