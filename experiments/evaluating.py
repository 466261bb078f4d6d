"""Writes real logs with lm-evaluation-harness and with Inspect."""

import time

import datasets as hub


def harness_log(model, folder, name, rows, shots=(), task=None, **arguments):
    """The folder of a log with --log_samples, and the seconds that the model's work took."""
    import lm_eval
    from lm_eval.loggers import EvaluationTracker
    from lm_eval.models.huggingface import HFLM

    splits = {"test": rows, "train": shots or rows}
    config = {
        "task": name,
        "custom_dataset": lambda **_: {
            k: hub.Dataset.from_list(list(v)) for k, v in splits.items()
        },
        "test_split": "test",
        "fewshot_split": "train",
        "fewshot_config": {"sampler": "first_n"},
        "num_fewshot": len(shots),
        "output_type": "multiple_choice",
        "metric_list": [{"metric": "acc"}, {"metric": "acc_norm"}],
    } | (task or {})
    lm, spent = HFLM(model, dtype="float32", device="cpu", batch_size=16), []
    score = lm.loglikelihood

    def timed(requests):
        start = time.perf_counter()
        scores = score(requests)
        spent.append(time.perf_counter() - start)
        return scores

    lm.loglikelihood = timed
    tracker = EvaluationTracker(output_path=str(folder / name))
    results = lm_eval.simple_evaluate(
        lm,
        {"pretrained": model},
        tasks=[config],
        task_manager=lm_eval.tasks.TaskManager(include_defaults=False),
        evaluation_tracker=tracker,
        bootstrap_iters=0,
        **arguments,
    )
    samples = results.pop("samples")
    tracker.save_results_aggregated(results=results, samples=samples)
    tracker.save_results_samples(name, samples[name])
    return folder / name, results["results"][name], sum(spent)


def inspect_log(model, folder, name, samples, solver=None, scorer=None, **arguments):
    """The log's file, and its accuracy. `samples` are the keywords of each `Sample`."""
    from inspect_ai import Task, dataset, eval
    from inspect_ai.scorer import choice
    from inspect_ai.solver import multiple_choice

    rows = [dataset.Sample(**sample) for sample in samples]
    task = Task(rows, solver=solver or multiple_choice(), scorer=scorer or choice(), name=name)
    (log,) = eval(task, model, log_dir=str(folder / name), display="none", **arguments)
    return log.location, log.results.scores[0].metrics["accuracy"].value
