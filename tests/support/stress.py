"""Long randomised checks. Each prints what fails.

  an op      checks that spectral kernel on millions of hard matrices
  regions    compares random programs with stock JAX, with regions forced and by default, and
             their machine code with the interpreter
  sharded    does so with their batch split among devices, and compares their collectives too
  functions  does so for JAX's public functions, each beside and inside a batched solve
  riccati    counts wrong answers and needless NaNs on plants of each kind; so does lyapunov
  speed      times random programs against stock JAX; it needs the machine to itself

Without a name, all but `speed` run.
"""

import argparse
import sys

import jax

import equation_stress
import spectral_stress
from random_programs import runs

_SEEDS_IN_A_RUN = 10**6


def main(args):
  """Returns the exit status."""
  checks = [*spectral_stress.PROBLEMS, "regions", "sharded", "functions"]
  checks += equation_stress.EQUATIONS
  parser = argparse.ArgumentParser(
    "build/run stress", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
  )
  parser.add_argument("checks", nargs="*", metavar="CHECK", help=f"of {', '.join(checks)}, speed")
  parser.add_argument(
    "--count",
    type=int,
    help="matrices per op (10⁷), programs (2,000), plants (10⁵), or functions (all)",
  )
  parser.add_argument("--seed", type=int, default=0, help="another seed draws other cases")
  parser.add_argument("--show", type=int, default=5, help="failures to print in full (%(default)s)")
  options = parser.parse_args(args)
  if unknown := set(options.checks) - {*checks, "speed"}:
    parser.error(f"there is no stress run for {', '.join(sorted(unknown))}")
  if options.count is not None and options.count < 1:
    parser.error("--count must be positive")

  wanted, failures = options.checks or checks, 0
  first = options.seed * _SEEDS_IN_A_RUN
  seeds = range(first, first + (options.count or 2000))
  if ops := [name for name in wanted if name in spectral_stress.PROBLEMS]:
    for_ops = argparse.Namespace(count=options.count or 10**7, seed=options.seed, show=options.show)
    failures += spectral_stress.run(ops, for_ops)
  if "regions" in wanted:
    failures += runs.check_values(seeds, options.show)
  if "sharded" in wanted:
    failures += runs.check_values(seeds, options.show, is_sharded=True)
  for equation in (name for name in wanted if name in equation_stress.EQUATIONS):
    failures += equation_stress.run(equation, options.count or 10**5, options.seed, options.show)
  if "functions" in wanted:
    failures += runs.check_functions(options.count, options.seed, options.show)
  if "speed" in wanted:
    failures += runs.check_speed(seeds, options.show)
  return int(failures > 0)


if __name__ == "__main__":
  jax.config.update("jax_num_cpu_devices", 4)
  sys.exit(main(sys.argv[1:]))
