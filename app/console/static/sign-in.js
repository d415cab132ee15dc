import { signIn } from "./api.js";
import "./session.js";
import { guarded } from "./parts/controls.js";

const enter = () => signIn(document.querySelector("#key").value).then(() => location.reload());
document.querySelector("form").addEventListener("submit", guarded(enter));
// Without this handler the browser would send the form itself, and get a refusal.
document.querySelector("button").disabled = false;
