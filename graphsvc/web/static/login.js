// A link from another site arrives without the SameSite cookie, though its reader may be signed in.
// A request made from here carries it.

const answer = await fetch("/pulse", { redirect: "manual" });
if (answer.ok) location.replace(document.querySelector("[name=next]").value);
