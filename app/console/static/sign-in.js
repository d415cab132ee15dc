import { signIn } from "./api.js";
import { guarded } from "./parts.js";

const enter = () => signIn(document.querySelector("#key").value).then(() => location.reload());
document.querySelector("form").addEventListener("submit", guarded(enter));
