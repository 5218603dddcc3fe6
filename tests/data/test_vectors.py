import gzip
import zipfile

import pytest

from keras_cabsa.datasets import DataError, load_vectors

GLOVE = b"The 1 1\nof 2 2\n. . . 9 9\nthe 3 3\nrare 4 4\nRarer 5 5\n"


@pytest.mark.parametrize("name", ["glove.txt", "word2vec.txt", "glove.gz", "glove.zip"])
def test_it_keeps_frequent_and_wanted_words(name, tmp_path):
    path = tmp_path / name
    if name == "glove.zip":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("glove.txt", GLOVE)
    elif name == "word2vec.txt":
        path.write_bytes(b"6 2\n" + GLOVE.replace(b"\n", b" \r\n"))
    else:
        path.write_bytes(gzip.compress(GLOVE) if name == "glove.gz" else GLOVE)
    vectors = load_vectors(path, words=["rarer", "absent"], most_frequent=2)
    assert vectors.words == ["the", "of", "rarer", "absent"]
    assert vectors.matrix[:3, 0].tolist() == [3, 2, 5]


@pytest.mark.parametrize("line", ["b 1", "b 1 x", "b 1 nan"])
def test_a_broken_line_is_named(line, tmp_path):
    (tmp_path / "vectors.txt").write_text(f"a 1 2\n{line}\n")
    with pytest.raises(DataError, match="line 2"):
        load_vectors(tmp_path / "vectors.txt")
