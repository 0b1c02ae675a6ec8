// A link from another site arrives without the SameSite cookie, though its reader may be signed in.
// A request made from here carries it. If that request fails, the form is still there.

const answer = await fetch("/pulse", { redirect: "manual" }).catch(() => null);
if (answer?.ok) location.replace(document.querySelector("[name=next]").value);
