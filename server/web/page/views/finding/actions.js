// What an operator can do with a finding in its present state.

import { post } from "../../api.js";
import { ask } from "../../components/dialog.js";
import { button, choice, field } from "../../components/fields.js";
import { failure } from "../../components/states.js";
import { h } from "../../lib/dom.js";
import { isOperator } from "../../session.js";

const MUTE_SPANS = [
    ["1d", "1 day"],
    ["7d", "7 days"],
    ["30d", "30 days"],
    ["90d", "90 days"],
    ["366d", "1 year"],
];

/**
 * @param {Lh.TrackedFinding} tracked
 * @param {() => Promise<void>} afterChange
 */
export function actions({ finding: { id, state }, mute }, afterChange) {
    if (!isOperator()) return [];

    /** @param {() => Promise<unknown>} change */
    const atOnce = (change) => async () => {
        const submit = () => change().then(afterChange);
        await submit().catch((error) =>
            ask({ title: "That did not work", body: failure(error), confirm: "Try again", submit }),
        );
    };
    /**
     * The page is redrawn once the dialog has given the focus back.
     * @param {Parameters<typeof ask>[0]} question
     */
    const afterAsking = async (question) => (await ask(question)) && atOnce(async () => {})();

    const askToMute = () =>
        afterAsking({
            title: "Mute this finding",
            body: [
                h(
                    "p",
                    { class: "muted" },
                    "It is still judged, but sends no notification. When the mute ends it is announced again, unless it is fixed.",
                ),
                field("Reason", { name: "reason", required: true }),
                choice("For", "for_ms", MUTE_SPANS, "30d"),
            ],
            confirm: "Mute",
            submit: (form) => post("findings/mute", { id, ...Object.fromEntries(form) }),
        });
    const askToLiftPattern = () =>
        afterAsking({
            title: "Lift the mute of a pattern",
            body: h(
                "p",
                null,
                "This unmutes every finding with a frame that matches ",
                h("code", null, mute?.frame),
                mute?.service ? ` in ${mute.service}.` : ".",
            ),
            confirm: "Unmute",
            submit: () =>
                post("findings/unmute", {
                    frame: mute?.frame,
                    service: mute?.service ?? undefined,
                }),
        });
    const reopen = atOnce(() => post("findings/reopen", { id }));

    switch (state) {
        case "muted":
            return [
                mute?.frame
                    ? button("Unmute…", askToLiftPattern)
                    : button(
                          "Unmute",
                          atOnce(() => post("findings/unmute", { id })),
                      ),
            ];
        case "fixed":
        case "lapsed":
            return [button("Reopen", reopen)];
        case "acknowledged":
            return [button("Reopen", reopen), button("Mute…", askToMute)];
        default:
            return [
                button(
                    "Acknowledge",
                    atOnce(() => post("findings/ack", { id })),
                    "primary",
                ),
                button("Mute…", askToMute),
            ];
    }
}
