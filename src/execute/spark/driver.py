"""Runs ulc's requests in one Spark session: a line of JSON each way, over the socket that is the argument."""

import json
import os
import queue
import socket
import sys
import threading
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pyspark import SparkConf
from pyspark.sql import SparkSession

OLDEST_SPARK = (4, 2)


def start(folder: Path) -> Any:
    """Starts Spark with defaults for whatever the user's own settings leave open."""
    conf = SparkConf()
    defaults = {
        "spark.sql.warehouse.dir": f"file:{folder}/warehouse",
        "spark.sql.optimizer.canChangeCachedPlanOutputPartitioning": "true",
        "spark.ui.showConsoleProgress": "false",
    }
    if conf.get("spark.master", "local").startswith("local"):
        defaults |= {
            "spark.ui.enabled": "false",
            "spark.driver.host": "127.0.0.1",
            "spark.driver.bindAddress": "127.0.0.1",
            "spark.sql.shuffle.partitions": str(2 * (os.cpu_count() or 1)),
        }
    for key, value in defaults.items():
        conf.setIfMissing(key, value)
    spark = SparkSession.builder.config(conf=conf).getOrCreate()
    spark.sparkContext.setLogLevel("ERROR")
    return spark


def answer(spark: Any, request: dict[str, str]) -> Any:
    action = request["action"]
    if action == "greet":
        if tuple(int(part) for part in spark.version.split(".")[:2]) < OLDEST_SPARK:
            raise RuntimeError(f"ulc needs Spark {'.'.join(map(str, OLDEST_SPARK))} or newer, not {spark.version}")
        classes = spark._jvm.Thread.currentThread().getContextClassLoader()
        return {
            "master": spark.sparkContext.master,
            "staging": spark.conf.get("spark.ulc.staging", None),
            "has_driver": classes.getResource("org/postgresql/Driver.class") is not None,
        }
    frame = spark.sql(request["sql"])
    if action == "describe":
        return frame.schema.jsonValue()
    if action == "save":
        frame.write.parquet(request["target"])
    elif action == "pin":
        frame.localCheckpoint().createTempView(request["target"])
    elif action == "try":
        frame.write.format("noop").mode("append").save()
    return None


def explain(error: Exception) -> str:
    """The innermost of Spark's own messages, without its stack or its copy of the translated SQL."""
    message = str(error)
    cause = getattr(error, "java_exception", None) or getattr(error, "_origin", None)
    while cause is not None:
        text = cause.getMessage() or cause.toString()
        if text.startswith("[") or not message.startswith("["):
            message = text
        cause = cause.getCause()
    return message.split(" SQLSTATE: ")[0].split("\n\tat ")[0].strip()


def listen(spark: Any, lines: Iterable[str], requests: "queue.Queue[str | None]") -> None:
    """An empty line cancels what is running, and so does the end of the socket."""
    for line in lines:
        if line.strip():
            requests.put(line)
        else:
            spark.sparkContext.cancelAllJobs()
    spark.sparkContext.cancelAllJobs()
    requests.put(None)


def main(address: str) -> None:
    spark = start(Path(address).parent)
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(address)
        requests: queue.Queue[str | None] = queue.Queue()
        lines = connection.makefile(encoding="utf-8")
        threading.Thread(target=listen, args=(spark, lines, requests), daemon=True).start()
        while line := requests.get():
            try:
                reply = {"value": answer(spark, json.loads(line))}
            except Exception as error:  # noqa: BLE001 (every failure is ulc's to report)
                reply = {"error": explain(error)}
            connection.sendall(json.dumps(reply).encode() + b"\n")
    spark.stop()


if __name__ == "__main__":
    main(sys.argv[1])
