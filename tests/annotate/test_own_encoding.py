from pathlib import Path

from pairwright import api
from tests.annotate.support import Person, start


def test_the_inputs_encoding_is_not_applied_to_the_files_that_annotate_wrote():
    lines = [f"第{n}个水壶,{'沙发' if n % 2 else '电水壶'}{n}号\n" for n in range(12)]
    Path("pool.csv").write_text("问题1,问题2\n" + "".join(lines), encoding="gbk")
    columns = api.Columns(encoding="gbk")
    start("pool.csv", columns=columns)
    Person("Li").label(answer=lambda item: str(int("水壶" in item.texts[1])))
    start("pool.csv")
    read = api.label("tfidf", "out/dev.csv", columns=columns)
    assert len(read) == 6 and all(text.endswith("个水壶") for text in read["问题1"])
