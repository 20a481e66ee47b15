from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self, TypeAlias, TypedDict, final, type_check_only

import numpy as np
from numpy.typing import NDArray

__all__ = [
    "VERSION",
    "Client",
    "Cut",
    "Decryptor",
    "Job",
    "Kept",
    "Operand",
    "Plan",
    "PublicKeys",
    "Remote",
    "RemoteServer",
    "RowBlock",
    "Sender",
    "Server",
    "Threads",
    "comparable",
    "file_kind",
    "inspect",
    "join_parts",
    "meetings",
    "overlap",
    "parse_size",
    "places",
    "read_ciphertext",
    "read_model",
    "reference",
]

_Values: TypeAlias = NDArray[np.float64]
_Source: TypeAlias = bytes | Path
_Operands: TypeAlias = Sequence[tuple[str, _Values]]

# An argument of the type `object` is read by its attributes. It is one of the package's
# dataclasses, which this module lies below.

VERSION: str

@type_check_only
class OperandFacts(TypedDict):
    name: str
    shape: list[int]
    is_encrypted: bool
    is_row_wise: bool
    names_reply: bool
    column_names: list[str]
    row_names: list[str]

@type_check_only
class IndexFacts(TypedDict):
    operands: list[str]
    capacity: int
    axes: list[int | None]

@type_check_only
class PlanFacts(TypedDict):
    formula: str
    fingerprint: str
    method: str
    scheme: str
    ring_degree: int | None
    log_q: int | None
    security_bits: int
    error_bound: float
    measured_error: float | None
    measured_tolerance: float | None
    bootstraps: int
    counted_values: int | None
    is_exact: bool
    protects_replies: bool
    protects_results: bool
    shows_more_than_results: bool
    hides_plain: bool
    shareable: bool
    uses_kept_data: bool
    keeps_results: bool
    sums_kept_rows: bool
    terms: int | None
    sizes: list[int]
    operands: list[OperandFacts]
    reply_names: list[str]
    has_reply_columns: list[bool]
    index: IndexFacts | None
    warnings: list[str]

@type_check_only
class TallFacts(TypedDict):
    operand: str | None
    shape: list[int]
    blocks: int
    spans: list[tuple[int, int]]

@type_check_only
class KeptFacts(TypedDict):
    key: str
    parts: int
    blocks: int
    rows: int
    multiplications_left: int
    terms: int | None
    is_partial_sum: bool

@type_check_only
class AnswerFacts(TypedDict):
    name: str | None
    values: NDArray[Any]
    is_integer: bool
    is_boolean: bool
    error_bounds: _Values
    uncertain_rows: list[int]
    warnings: list[str]

@type_check_only
class DecryptedBlock(TypedDict):
    answers: list[AnswerFacts]
    skipped: list[tuple[str, list[int]]]
    culprits: list[tuple[int, str]]
    bystanders: list[int]
    judged_rows: int
    columns: list[str]
    sealed_columns: list[tuple[str, list[str]]]

@type_check_only
class Meeting(TypedDict):
    axes: list[tuple[str, int]]
    is_placed: bool

@type_check_only
class ModelFacts(TypedDict):
    formula: str
    inputs: list[str]
    weights: list[tuple[str, _Values]]

@type_check_only
class FileFacts(TypedDict):
    kind: str
    version: int
    size: int
    plan: str
    key: str | None
    operand: str | None
    shape: list[int] | None
    columns: list[str]
    blocks: int | None
    part: tuple[int, int] | None

@final
class Threads:
    def __new__(cls, count: int) -> Self: ...

@final
class Operand:
    @staticmethod
    def declared(declaration: object) -> Operand: ...
    @staticmethod
    def like(
        values: _Values, is_integer: bool, margin: float, names: Sequence[str], threads: Threads
    ) -> Operand: ...
    @staticmethod
    def kept(data: Kept) -> Operand: ...

@final
class Job:
    def __new__(
        cls, formula: str, options: Mapping[str, object], limits: object, threads: Threads
    ) -> Self: ...
    def encrypted(self, name: str, operand: Operand) -> Job: ...
    def plain(self, name: str, operand: Operand) -> Job: ...
    def sample(self, name: str, values: _Values) -> Job: ...
    def plan(self, threads: Threads) -> Plan: ...
    def explain(self, threads: Threads) -> str: ...

@final
class Plan:
    @staticmethod
    def read(source: _Source, limits: object, threads: Threads) -> Plan: ...
    @staticmethod
    def read_from_secret_key(path: Path, limits: object, threads: Threads) -> Plan: ...
    def write(self, path: Path | None, threads: Threads) -> bytes: ...
    def on_terms(self, terms: object) -> Plan: ...
    def check_for_server(self) -> None: ...
    def summary(self) -> str: ...
    def facts(self) -> PlanFacts: ...
    def error_bounds(self) -> _Values: ...
    def input_warnings(self, name: str, shape: Sequence[int]) -> list[str]: ...
    def memory(self, rows: int | None) -> list[int]: ...
    def select_columns(self, name: str, header: Sequence[str]) -> list[int]: ...
    def select_rows(self, name: str, labels: Sequence[str]) -> list[int]: ...
    def clip(self, name: str, values: _Values) -> _Values: ...

@final
class PublicKeys:
    @staticmethod
    def read(plan: Plan, source: _Source, threads: Threads) -> PublicKeys: ...
    def write(self, path: Path | None, threads: Threads) -> bytes: ...
    def fingerprint(self) -> str: ...

@final
class RowBlock:
    def write(self, path: Path | None, threads: Threads) -> bytes: ...
    def operand(self) -> str | None: ...
    def shape(self) -> list[int]: ...
    def bad_rows(self) -> list[int]: ...

@final
class Kept:
    @staticmethod
    def read(source: _Source, threads: Threads) -> Kept: ...
    @staticmethod
    def open(path: Path, threads: Threads) -> Kept: ...
    @staticmethod
    def join(all: Sequence[Kept]) -> Kept: ...
    def write(self, path: Path | None, threads: Threads) -> bytes: ...
    def result(self, name: str) -> Kept: ...
    def first(self) -> Kept: ...
    def summary(self) -> str: ...
    def declared(self) -> tuple[list[int], list[str]]: ...
    def facts(self) -> KeptFacts: ...

@final
class Client:
    @staticmethod
    def generate(plan: Plan, threads: Threads) -> Client: ...
    @staticmethod
    def read(plan: Plan, path: Path, threads: Threads) -> Client: ...
    @staticmethod
    def reuse_file(plan: Plan, path: Path, threads: Threads) -> Client: ...
    def reuse(self, plan: Plan, threads: Threads) -> Client: ...
    def with_private_result(self) -> Client: ...
    def save(self, draft: Path, target: Path, threads: Threads) -> None: ...
    def fingerprint(self) -> str: ...
    def public_keys(self, threads: Threads) -> PublicKeys: ...

@final
class Cut:
    def __new__(cls, plan: Plan, name: str, shape: Sequence[int]) -> Self: ...
    def blocks(self) -> int: ...
    def block_rows(self) -> int: ...

@final
class Sender:
    @staticmethod
    def owner(client: Client, bad_rows: str) -> Sender: ...
    @staticmethod
    def anyone(plan: Plan, keys: PublicKeys, bad_rows: str) -> Sender: ...
    def encrypt_block(
        self, cut: Cut, index: int, values: _Values, names: Sequence[str], threads: Threads
    ) -> RowBlock: ...
    def keep(
        self, name: str, values: _Values, names: Sequence[str], path: Path | None, threads: Threads
    ) -> tuple[bytes, list[int]]: ...

@final
class Decryptor:
    def __new__(
        cls, plan: Plan, client: Client, tolerance: float | None, bad_rows: str
    ) -> Self: ...
    def block(self, block: RowBlock, threads: Threads) -> DecryptedBlock: ...
    def parts(self, parts: Sequence[_Source], threads: Threads) -> list[DecryptedBlock]: ...

@final
class Server:
    @staticmethod
    def prepare(
        plan: Plan, plain: _Operands, notes: bytes, path: Path | None, threads: Threads
    ) -> Server: ...
    @staticmethod
    def map(plan: Plan, plain: _Operands, path: Path, threads: Threads) -> Server: ...
    def notes(self) -> bytes: ...
    def with_names(self, names: Sequence[str]) -> Server: ...
    def method(self) -> str: ...
    def eval(self, keys: PublicKeys, inputs: Sequence[RowBlock], threads: Threads) -> RowBlock: ...
    def eval_stored(
        self,
        keys: PublicKeys,
        inputs: Sequence[_Source],
        portion: object,
        path: Path | None,
        threads: Threads,
    ) -> bytes: ...
    def eval_span(
        self, keys: PublicKeys, index: int, spans: Sequence[bytes], threads: Threads
    ) -> bytes: ...
    def eval_kept(
        self,
        keys: PublicKeys,
        inputs: Sequence[tuple[str, Kept]],
        portion: object,
        path: Path | None,
        threads: Threads,
    ) -> bytes: ...

@final
class Remote:
    def __new__(cls, url: str, settings: object) -> Self: ...
    def names(self) -> list[str]: ...
    def plan(self, name: str) -> Plan: ...
    def register(self, name: str, plan: Plan, keys: PublicKeys) -> RemoteServer: ...

@final
class RemoteServer:
    def eval(self, inputs: Sequence[RowBlock]) -> RowBlock: ...
    def eval_stored(self, inputs: Sequence[_Source], path: Path | None) -> bytes: ...
    def unregister(self) -> None: ...

def comparable(names: Sequence[str]) -> list[str]: ...
def overlap(one: Sequence[str], other: Sequence[str]) -> bool: ...
def places(wanted: Sequence[str], given: Sequence[str], subject: str, line: str) -> list[int]: ...
def meetings(
    formula: str, shapes: Sequence[tuple[str, Sequence[int]]], limits: object, threads: Threads
) -> list[Meeting]: ...
def parse_size(text: str) -> int | None: ...
def file_kind(path: Path) -> str: ...
def inspect(source: _Source, limits: object, threads: Threads) -> FileFacts: ...
def read_ciphertext(
    plan: Plan, source: _Source, verify: bool, threads: Threads
) -> RowBlock | TallFacts: ...
def join_parts(
    plan: Plan, parts: Sequence[_Source], path: Path | None, threads: Threads
) -> bytes: ...
def read_model(source: _Source, threads: Threads) -> ModelFacts: ...
def reference(plan: Plan, operands: _Operands, threads: Threads) -> list[AnswerFacts]: ...
