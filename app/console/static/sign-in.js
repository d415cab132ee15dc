import { signIn } from "./api.js";
import "./session.js";
import { guarded } from "./parts/controls.js";

const enter = () => signIn(document.querySelector("#key").value).then(() => location.reload());
document.querySelector("form").addEventListener("submit", guarded(enter));
