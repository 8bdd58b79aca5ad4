import pytest

import nnlm
from nnlm.text.joining import join_tokens


@pytest.mark.parametrize(
    "text", ["他在2023年买了iPhone 15 Pro，很贵。", "Well, it costs 3.5 dollars (at most). Why?"]
)
def test_tokens_join_into_the_text_that_they_came_from(text):
    tokenizer = nnlm.Tokenizer()
    assert join_tokens(tokenizer.cut([text])[0].as_py(), tokenizer.rules) == text
