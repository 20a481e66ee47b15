"""Usage: cycles.py [LLVM_MCA]

Compiles the kernels for the Raspberry Pi 5, and estimates the cycles of each one's main NEON loop.
"""

import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

# LLVM schedules the Cortex-A76 as an A57. The Neoverse N1 is the A76's core, with its own model.
MODELS = ("neoverse-n1", "cortex-a76")
ITERATIONS = 200
VECTOR_PIPES = 2
# Generic kernels are compiled in the crates that call them.
CRATES = ("cipherblas-kernels", "cipherblas-rlwe", "cipherblas-rlwe-matmul")
# Each pattern is sought in a loop's mangled function name, followed by its instructions.
KERNELS = {
    "GEMM": r"Panels8multiply",
    "GEMM with 8-bit weights": r"\bsdot\b",
    "GEMM modulo a prime": r"residue_gemm",
    "NTT": r"Ntt7forward",
    "Inverse NTT": r"Ntt7inverse",
    "Key-switching sums": r"products_pass",
    "Sums over diagonals": r"inner_sums",
    "Polynomial products' sums": r"subring_sums",
    "Products of two ciphertexts": r"tensor_sums",
    "Ristretto's field product": r"PointLanes.*7product",
}
# Arithmetic and shuffles on a whole register. Loads, stores and copies are overhead.
VECTOR_WORK = re.compile(r"(?!ld|st|mov)\w+\s+v\d+\.")
CONDITIONAL_BRANCH = re.compile(r"(?:b\.\w+|cbn?z|tbn?z)\s.*(\.LBB\w+)$")


@dataclass(frozen=True)
class Loop:
    function: str
    instructions: list[str]

    def work(self) -> int:
        return sum(bool(VECTOR_WORK.match(line)) for line in self.instructions)

    def cycles(self, mca: str, model: str) -> float:
        command = [mca, "-mtriple=aarch64", f"-mcpu={model}", f"-iterations={ITERATIONS}"]
        report = subprocess.check_output(command, input="\n".join(self.instructions), text=True)
        return int(re.findall(r"Total Cycles:\s+(\d+)", report)[0]) / ITERATIONS


def assembly(crate: str) -> str:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "crate.s"
        cargo = f"cargo rustc -q --config .cargo/pi5.toml --release -p {crate} --lib --"
        flags = [f"--emit=asm={path}", "-Cdebuginfo=line-tables-only", "-Ccodegen-units=1"]
        # These names keep the closure that a kernel was inlined into.
        flags.append("-Csymbol-mangling-version=v0")
        subprocess.run(cargo.split() + flags, cwd=Path(__file__).parent.parent, check=True)
        return path.read_text()


def neon_loops(text: str) -> Iterator[Loop]:
    """The innermost loops. Their source lines tell them from the portable twins."""
    neon_files = set(re.findall(r"\.file\s+(\d+) .*(?:neon|narrow/dot)", text))
    function, last_neon = "", -1
    code: list[str] = []
    labels: dict[str, int] = {}
    for line in map(str.strip, text.splitlines()):
        if line.startswith("_R") and line.endswith(":"):
            function, labels = line, {}
        elif line.startswith(".LBB"):
            labels[line.rstrip(":")] = len(code)
        elif line.startswith(".loc") and line.split()[1] in neon_files:
            last_neon = len(code)
        elif line and line[0].isalpha():
            code.append(line)
            branch = CONDITIONAL_BRANCH.match(line)
            start = labels.get(branch[1]) if branch else None
            if start is None or start > last_neon:
                continue
            # GEMM's loop is entered at its last instruction, so a label may stand there.
            if not any(start < place < len(code) - 1 for place in labels.values()):
                yield Loop(function, code[start:])


def main() -> None:
    mca = sys.argv[1] if len(sys.argv) > 1 else "llvm-mca"
    loops = [loop for crate in CRATES for loop in neon_loops(assembly(crate))]
    models = " | ".join(f"Cycles, `{model}`" for model in MODELS)
    print(f"| Loop | Instructions | Vector operations | {models} | Pipes busy |")
    print("|---" * (len(MODELS) + 4) + "|")
    for name, pattern in KERNELS.items():
        found = [x for x in loops if re.search(pattern, " ".join([x.function, *x.instructions]))]
        if not found:
            sys.exit(f"no NEON loop was found for: {name}")
        loop = max(found, key=Loop.work)
        cycles = [loop.cycles(mca, model) for model in MODELS]
        busy = loop.work() / VECTOR_PIPES / cycles[0]
        cells = [name, len(loop.instructions), loop.work(), *map(round, cycles), f"{busy:.0%}"]
        print("|", " | ".join(map(str, cells)), "|")


if __name__ == "__main__":
    main()
