"""Run a suite of generated tasks against an agent command.

tuned              short tasks on text files, tables and directories; used during development
tuned-documents    tasks that depend on the content of PDFs, Word files, scans and workbooks; used during development
tuned-paperwork    more such tasks, written separately; used during development
untuned-files      held-out tasks of the same kinds as `tuned`
untuned-documents  held-out tasks from the same set as `tuned-documents`
untuned-records    document tasks that were written separately; their requests have been read since their first run

Run the untuned suites for final figures only. `python -m benchmarks.tasks.public` runs the public benchmarks.
"""

from importlib import import_module

from benchmarks.tasks.harness import TaskBuilder, build_task, run_task
from benchmarks.tasks.reporting import build_parser, collect_results, format_summary
from benchmarks.tasks.tuned import GROUPS

SUITE_MODULES = {
    "tuned": "tuned",
    "tuned-documents": "tuned_documents",
    "tuned-paperwork": "tuned_paperwork",
    "untuned-files": "untuned.files",
    "untuned-documents": "untuned.documents",
    "untuned-records": "untuned.records",
}


def load_builders(suite: str, group: str | None = None) -> dict[str, TaskBuilder]:
    """Map task IDs to builders. In the whole tuned suite an ID is `group/name`, because names repeat across groups."""
    if group:
        return {builder.__name__: builder for builder in GROUPS[group]}
    if suite == "tuned":
        return {f"{name}/{builder.__name__}": builder for name, builders in GROUPS.items() for builder in builders}
    module = import_module(f"benchmarks.tasks.{SUITE_MODULES[suite]}")
    return {builder.__name__: builder for builder in module.SUITE}


def main() -> None:
    parser = build_parser(__doc__)
    parser.add_argument("--suite", default="tuned", choices=SUITE_MODULES)
    parser.add_argument("--group", choices=GROUPS, help="run one group of the tuned suite")
    parser.add_argument("--seed", type=int, default=1, help="changes names and values")
    arguments = parser.parse_args()
    if arguments.group and arguments.suite != "tuned":
        parser.error(f"--group requires --suite tuned, got --suite {arguments.suite}")
    builders = load_builders(arguments.suite, arguments.group)
    if arguments.only:
        if unknown_names := arguments.only - builders.keys() - {builder.__name__ for builder in builders.values()}:
            parser.error(f"--only has names that are not in the selected suite: {sorted(unknown_names)}")
        builders = {
            task_id: builder for task_id, builder in builders.items() if arguments.only & {task_id, builder.__name__}
        }
    named_results = (
        (task_id, run_task(build_task(builder, arguments.seed), arguments.run, arguments.limit))
        for task_id, builder in builders.items()
    )
    print(format_summary(collect_results(named_results, arguments.out)))


if __name__ == "__main__":
    main()
