"""How work runs: threads, remote workers, progress, kernel compilation and SIMD vectors."""
