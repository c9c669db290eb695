"""Run public benchmark tasks against an agent command and evaluate the workspace and the answer.

The data is not part of this project. --data names a directory with SUITE/tasks.json (a list of PublicTask records) and
the input files. Its SOURCES.md lists the licenses and every deviation from the upstream evaluators; scores are not
directly comparable with the published ones. The tasks and expected results are those of:

officebench  Zilong Wang, Yuedong Cui, Li Zhong, Zimin Zhang, Da Yin, Bill Yuchen Lin and Jingbo Shang, "OfficeBench:
             Benchmarking Language Agents across Multiple Applications for Office Automation", 2024.
             https://github.com/zlwang-cs/OfficeBench, Apache-2.0.
wikitables   Panupong Pasupat and Percy Liang, "Compositional Semantic Parsing on Semi-Structured Tables", ACL 2015.
             https://github.com/ppasupat/WikiTableQuestions, CC BY-SA 4.0. The tables are by Wikipedia contributors.
dabench      InfiAgent-DABench.
"""

import hashlib
import json
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.tasks.harness import FileTree, Result, build_result, run_agent
from benchmarks.tasks.public.evaluation import CheckRecord, evaluate_check, is_exact_denotation
from benchmarks.tasks.reporting import build_parser, collect_results, format_summary, parse_list

SUITES = ("officebench", "wikitables", "dabench")
SPLITS = ("dev", "test")


@dataclass
class PublicTask:
    """One record of tasks.json.

    `input_files` maps a workspace path to a path relative to the suite directory.
    Every input file that is not in `mutable_paths` must keep its bytes; additional files are allowed.
    """

    id: str
    group_id: str
    prompt: str
    input_files: dict[str, str]
    checks: list[CheckRecord]
    mutable_paths: list[str] = field(default_factory=list)
    tags: list[str] = field(default_factory=list)


def compute_hash(text: str) -> int:
    return int(hashlib.sha256(text.encode()).hexdigest(), 16)


def get_split(group_id: str) -> str:
    return SPLITS[compute_hash(f"split:{group_id}") % len(SPLITS)]


def get_sort_key(task: PublicTask) -> int:
    return compute_hash(f"order:{task.id}")


def evaluate_task(task: PublicTask, initial_tree: FileTree, final_tree: FileTree, answer: str) -> str:
    """Return "" on success, else the first fault; "damaged" means that an immutable input file changed."""
    for path, content in initial_tree.items():
        if path not in task.mutable_paths and final_tree.get(path) != content:
            return f"damaged {path}"
    answer = answer.replace(task.prompt.strip(), "")
    faults = (evaluate_check(check, initial_tree, final_tree, answer) for check in task.checks)
    return next(filter(None, faults), "")


def run_task(task: PublicTask, suite_directory: Path, command_template: str, timeout: float) -> Result:
    initial_tree = {path: (suite_directory / source).read_bytes() for path, source in task.input_files.items()}
    execution = run_agent(command_template, [task.prompt], initial_tree, timeout)
    fault = evaluate_task(task, initial_tree, execution.final_tree, execution.answer)
    result = build_result(task.prompt, execution, fault) | {"tags": task.tags}
    if task.checks[0]["type"] == "denotation":
        expected_values = task.checks[0]["expected_values"]
        result["exact_match"] = not result["fault"] and is_exact_denotation(execution.answer, expected_values)
    return result


def load_tasks(suite_directory: Path, split: str) -> list[PublicTask]:
    """Return the tasks of `split` in hash order, so that every prefix is a pseudorandom sample."""
    records = json.loads((suite_directory / "tasks.json").read_text(encoding="utf-8"))
    return sorted(
        (PublicTask(**record) for record in records if get_split(record["group_id"]) == split), key=get_sort_key
    )


def main() -> None:
    parser = build_parser(__doc__)
    parser.add_argument("--suite", required=True, choices=SUITES)
    parser.add_argument("--split", default="dev", choices=SPLITS)
    parser.add_argument("--data", required=True, type=Path, help="directory of one split, or its parent directory")
    parser.add_argument("--count", type=int, help="run the first COUNT tasks in hash order")
    parser.add_argument("--exclude-tags", type=parse_list, default=set(), help="comma-separated tags, such as ocr")
    arguments = parser.parse_args()
    if arguments.count is not None and arguments.count < 1:
        parser.error(f"--count must be positive, got {arguments.count}")

    suite_directory = arguments.data / arguments.split / arguments.suite
    if not suite_directory.is_dir():
        suite_directory = arguments.data / arguments.suite
    if not (suite_directory / "tasks.json").is_file():
        parser.error(
            f"--data {arguments.data} has no tasks.json for --suite {arguments.suite} --split {arguments.split}"
        )
    tasks = load_tasks(suite_directory, arguments.split)
    if arguments.only:
        if unknown_ids := arguments.only - {task.id for task in tasks}:
            parser.error(f"--only has IDs that are not in --split {arguments.split}: {sorted(unknown_ids)}")
        tasks = [task for task in tasks if task.id in arguments.only]
    tasks = [task for task in tasks if arguments.exclude_tags.isdisjoint(task.tags)][: arguments.count]
    if not tasks:
        parser.error(f"no task in {suite_directory} matches --split {arguments.split} and --exclude-tags")

    named_results = ((task.id, run_task(task, suite_directory, arguments.run, arguments.limit)) for task in tasks)
    results = collect_results(named_results, arguments.out)
    if arguments.suite == "wikitables":
        print(f"exact match {sum(result['exact_match'] for result in results)}/{len(results)}")
    print(format_summary(results))


if __name__ == "__main__":
    main()
