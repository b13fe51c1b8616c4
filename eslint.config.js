import js from "@eslint/js";
import globals from "globals";

const MARKUP =
    /^(innerHTML|outerHTML|insertAdjacentHTML|setHTMLUnsafe|srcdoc|DOMParser|createContextualFragment)$/;

export default [
    { ignores: ["build/", "server/web/page/vendor/"] },
    js.configs.recommended,
    {
        languageOptions: { globals: globals.browser },
        rules: {
            eqeqeq: "error",
            "no-eval": "error",
            "no-new-func": "error",
            "no-var": "error",
            "prefer-const": "error",
        },
    },
    {
        files: ["server/web/page/**"],
        rules: {
            "no-restricted-syntax": [
                "error",
                {
                    selector: `Identifier[name=${MARKUP}]`,
                    message: "Names must stay text: build elements with lib/dom.js.",
                },
            ],
            "no-restricted-globals": ["error", { name: "fetch", message: "Use api.js." }],
        },
    },
    { files: ["server/web/page/api.js"], rules: { "no-restricted-globals": "off" } },
    { files: ["tests/**"], languageOptions: { globals: globals.node } },
];
