"""Members, their tokens, and the state of the workers and the queue."""

from fastapi import APIRouter, Depends

from qrchub_api.auth import Caller, require_administrator
from qrchub_api.bodies import MAX_SMALL_BYTES, RawBody, parse
from qrchub_api.documentation import body_of
from qrchub_api.service import ThisService
from qrchub_store import members, roster
from qrchub_store.lab_records import Limits, Member, NewMember, NewToken, Status, Token, TokenLabel

router = APIRouter(tags=["lab"])
administration = APIRouter(
    tags=["administration"],
    dependencies=[Depends(require_administrator)],
    max_body_size=MAX_SMALL_BYTES,
)


@router.get("/me")
def get_own_account(service: ThisService, caller: Caller) -> Member:
    """Your limits, and how much of them you use."""
    return members.detail(service.database, caller)


@router.get("/status")
def get_status(service: ThisService) -> Status:
    """The workers, and how much work each member has under way."""
    return roster.status(service.database)


@administration.get("/members")
def list_members(service: ThisService) -> list[Member]:
    return members.listing(service.database)


@administration.post("/members", status_code=201, openapi_extra=body_of(NewMember))
def add_member(service: ThisService, body: RawBody) -> Member:
    return members.add(service.database, parse(NewMember, body))


@administration.patch("/members/{name}", openapi_extra=body_of(Limits))
def set_limits(service: ThisService, name: str, body: RawBody) -> Member:
    """What is left out stays."""
    return members.set_limits(service.database, name, parse(Limits, body))


@administration.post("/members/{name}/tokens", status_code=201, openapi_extra=body_of(TokenLabel))
def create_token(service: ThisService, name: str, body: RawBody) -> NewToken:
    return members.create_token(service.database, name, parse(TokenLabel, body).label)


@administration.delete("/tokens/{token_id}")
def revoke_token(service: ThisService, token_id: str) -> Token:
    """It stops working at once. The member's jobs and data stay."""
    return members.revoke_token(service.database, token_id)
