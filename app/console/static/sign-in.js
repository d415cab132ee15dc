import { signIn } from "./api.js";
import "./session.js";
import { guarded } from "./parts/controls.js";

const enter = () => signIn(document.querySelector("#key").value).then(() => location.reload());
document.querySelector("form").addEventListener("submit", guarded(enter));
// Until now the browser would have sent the form itself, and got a refusal.
document.querySelector("button").disabled = false;
