"""Exchanges a token for the cookie that the access layer reads."""

from typing import Annotated

from fastapi import APIRouter, Form, Response

from graphsvc.api.access import COOKIE
from graphsvc.api.tokens import Tokens
from graphsvc.web.links import local_address
from graphsvc.web.routing import PageRoute
from graphsvc.web.visit import Visit, go_to

router = APIRouter(route_class=PageRoute)

_SIGNED_IN_FOR_S = 14 * 86_400


@router.get("/login")
def login_form(visit: Visit, next: str = "/") -> Response:
    if visit.caller and "read" in visit.caller.rights:
        return go_to(local_address(next))
    return visit.show("login.html", next=local_address(next), refusal="")


@router.post("/login")
def sign_in(
    visit: Visit, token: Annotated[str, Form()] = "", next: Annotated[str, Form()] = "/"
) -> Response:
    tokens: Tokens = visit.request.app.state.tokens
    caller = tokens.caller(token.strip())
    if caller is None or "read" not in caller.rights:
        refusal = "That token lacks the read right." if caller else "That token is not valid."
        return visit.show("login.html", 401, next=local_address(next), refusal=refusal)
    response = go_to(local_address(next))
    if tokens.required:
        # A TLS proxy may not say so, or may not be believed. The browser knows where it is.
        seen_at = visit.request.headers.get("origin", "")
        secure = visit.request.url.scheme == "https" or seen_at.startswith("https://")
        response.set_cookie(
            COOKIE, token.strip(), _SIGNED_IN_FOR_S, secure=secure, httponly=True, samesite="strict"
        )
    return response


@router.post("/logout")
def sign_out() -> Response:
    response = go_to("/login")
    response.delete_cookie(COOKIE, httponly=True, samesite="strict")
    return response
