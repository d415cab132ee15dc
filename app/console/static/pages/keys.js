import { call, everyItem, signIn, v1 } from "../api.js";
import { fill, h } from "../dom.js";
import { button, copyable, field, form, select, submit } from "../parts/controls.js";
import { badge, card, heading } from "../parts/layout.js";
import { empty } from "../parts/states.js";
import { listing } from "../parts/tables.js";
import { moment } from "../words.js";

const SCOPES = [
  ["predict", "Predict only"],
  ["feedback", "Predict, send outcomes, learn and forget"],
  ["read", "Read, but no rows, files or keys"],
  ["train", "Everything but keys"],
  ["admin", "Everything"],
];
const CONFINABLE = ["predict", "feedback"];
const session = document.body.dataset;

export function keysPage() {
  const title = heading("Keys", "A key lets a person or a program use this service.");
  if (session.scope !== "admin")
    return [title, empty("Only an admin key can manage keys. Sign out, and sign in with one.")];
  const [maker, made, list] = [
    h("div", { class: "stack" }),
    h("div", { class: "stack", role: "status" }),
    h("div", { class: "keys" }),
  ];
  function draw() {
    fill(maker, session.keys === "off" && firstKeyNotice(), keyForm(show));
    fill(list, keyList(draw));
  }
  async function show({ id, name, key }) {
    fill(
      made,
      h("p", {}, h("strong", {}, `Copy the key for ${name} now.`), " It is not shown again."),
      copyable("The new key", key),
    );
    if (session.keys === "off") {
      await signIn(key);
      Object.assign(session, { keys: "on", keyId: id });
      document.querySelector("#sign-out").hidden = false;
    }
    draw();
  }
  draw();
  return [title, card("Make a key", null, maker, made), card("Keys in use", null, list)];
}

const firstKeyNotice = () =>
  h(
    "p",
    {},
    "This service has no key, so it answers only on its own machine. From the first key on, every request needs one. The first is an admin key, and this browser signs in with it.",
  );

function keyForm(show) {
  const first = session.keys === "off";
  const name = h("input", { name: "name", required: true, maxlength: 200 });
  const scope = select(first ? SCOPES.slice(-1) : SCOPES);
  const models = h("input", { name: "models", placeholder: "All models" });
  const confinement = Object.assign(field("Only these models, with commas", models), { hidden: first });
  scope.addEventListener("change", () => (confinement.hidden = !CONFINABLE.includes(scope.value)));
  const expiry = h("input", { name: "expires_at", type: "datetime-local" });
  async function make() {
    const listed = confinement.hidden ? null : models.value.match(/[^\s,]+/g);
    const expires_at = expiry.value ? new Date(expiry.value).toISOString() : null;
    await show(
      await call("POST", v1`keys`, { name: name.value, scope: scope.value, models: listed, expires_at }),
    );
  }
  return form(
    make,
    h(
      "div",
      { class: "fields" },
      field("Who it is for", name),
      field("May do", scope),
      confinement,
      field("Expires, if ever", expiry),
    ),
    submit("Make key"),
  );
}

function expiryOf({ expires_at }) {
  if (!expires_at) return "Never";
  return new Date(expires_at) > new Date() ? moment(expires_at) : `Expired ${moment(expires_at)}`;
}

async function isLastAdmin(key) {
  const works = ({ scope, expires_at }) =>
    scope === "admin" && (!expires_at || new Date(expires_at) > new Date());
  if (session.configuredKey === "on" || !works(key)) return false;
  return (await everyItem(v1`keys`)).filter(works).length === 1;
}

function keyList(redraw) {
  async function revoke(key) {
    const question = [
      `Revoke the key for ${key.name}? Whatever uses it stops working at once.`,
      key.id === session.keyId && "You are signed in with this key, and will be signed out.",
      (await isLastAdmin(key)) &&
        "It is the last admin key. Nobody could then make or revoke keys, except with the plainfit command on the server. Make another admin key first.",
    ];
    if (!confirm(question.filter(Boolean).join("\n\n"))) return;
    await call("DELETE", v1`keys/${key.id}`);
    redraw();
  }
  return listing({
    url: v1`keys`,
    label: "Keys",
    titles: ["For", "Scope", "Models", "Made", "Expires", "Action"],
    cells: (key) => [
      h("span", { class: "wrapped" }, key.name, " ", key.id === session.keyId && badge("Yours", "good")),
      key.scope,
      h("span", { class: "wrapped" }, key.models?.join(", ") ?? "All"),
      moment(key.created_at),
      expiryOf(key),
      button("Revoke", () => revoke(key), "danger"),
    ],
    whenEmpty: "No keys have been made. One set in PLAINFIT_API_KEY is not listed.",
  });
}
