"""Runs parts of the study of recipes, which compares them out of fold.

    python benchmarks/folds.py baselines leads-laptop14
    python benchmarks/folds.py --page

Each member's predictions are kept in results/folds, so the same command resumes after a
kill, and `--page` rewrites results/folds.md without training.
"""

import argparse

from study import fold_page, fold_plan


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", help=", ".join(fold_plan.PARTS))
    parser.add_argument("--only", nargs="+", help="these of a part's contenders")
    parser.add_argument("--page", action="store_true")
    options = parser.parse_args()
    if unknown := set(options.parts) - fold_plan.PARTS.keys():
        parser.error(f"there is no part {', '.join(unknown)}")
    for name in options.parts:
        print(fold_plan.PARTS[name].run(options.only, verbose=2), flush=True)
    if options.page:
        fold_page.write()


if __name__ == "__main__":
    main()
