"""Time nearkin beside its peers in one run, and print tables of ratios.

    python benchmarks/run.py [--data FOLDER] [--avx2] [SECTION ...]

FOLDER holds real sets as .npz files (see sets.read). Without it, only generated data is used.
"""

import argparse
import os
import platform
import subprocess
import sys
from importlib.metadata import distributions
from pathlib import Path

AVX2_ONLY = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx,+avx2,+bmi,+bmi2,+fma,+lzcnt,+popcnt,+sse4.1,+sse4.2",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "OPENBLAS_CORETYPE": "Haswell",
    "FAISS_OPT_LEVEL": "avx2",
    "FAISS_SIMD_LEVEL": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}
LIBRARIES = {
    "nearkin",
    "numba",
    "numpy",
    "scipy",
    "scikit-learn",
    "scikit-learn-intelex",
    "faiss-cpu",
    "pykdtree",
    "rabitqlib",
}


def processor():
    info = Path("/proc/cpuinfo")
    return info.read_text() if info.exists() else ""


def set_environment(avx2):
    """Before any library loads. Left to itself, an OpenBLAS older than the processor picks a slow kernel."""
    os.environ.pop("OPENBLAS_L2_SIZE", None)
    if avx2:
        os.environ.update(AVX2_ONLY)
    elif "avx512bw" in processor():
        os.environ["OPENBLAS_CORETYPE"] = "SkylakeX"


def describe_machine():
    from threadpoolctl import threadpool_info

    names = [line.split(": ")[1] for line in processor().splitlines() if line.startswith("model name")]
    print(f"\n{names[0] if names else platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    print(", ".join(sorted({f"{each.name} {each.version}" for each in distributions() if each.name in LIBRARIES})))
    print(", ".join(sorted({f"{pool['prefix']} {pool.get('architecture', '')}".strip() for pool in threadpool_info()})))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "sections", nargs="*", help="which tables to print; by default, all but the millions and the embeddings"
    )
    parser.add_argument("--data", type=Path, help="a folder of real sets")
    parser.add_argument("--avx2", action="store_true", help="limit every library to AVX2")
    options = parser.parse_args()
    set_environment(options.avx2)

    import drop_ins
    import embeddings
    import engine
    import interfaces
    import large
    import processes
    import searches
    import sets

    import nearkin

    sections = searches.SECTIONS | engine.SECTIONS | processes.SECTIONS | interfaces.SECTIONS | drop_ins.SECTIONS
    usual, sections = list(sections), sections | large.SECTIONS | embeddings.SECTIONS
    if unknown := set(options.sections) - set(sections):
        parser.error(f"no section {unknown.pop()}: choose from {', '.join(sections)}")
    subprocess.run([sys.executable, "-m", "compileall", "-q", Path(nearkin.__file__).parent], check=True)
    real = [sets.read(path) for path in sorted(options.data.glob("*.npz"))] if options.data else []
    for name in options.sections or usual:
        sections[name](options.data if name in embeddings.SECTIONS else real)
    describe_machine()


if __name__ == "__main__":
    main()
