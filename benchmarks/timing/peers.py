"""What users would run instead, in PyTorch. Each function returns the work to time."""

import random

import torch
from torch import nn
from torch.nn.utils import rnn


def tagger(base, batch_size):
    """Tags whole reviews, with as many tags as aspects and opinions need."""
    import transformers

    tags = dict(enumerate(["O", "B-aspect", "I-aspect", "B-opinion", "I-opinion"]))
    model = transformers.AutoModelForTokenClassification.from_pretrained(
        base, id2label=tags
    )
    # An untrained head tags nearly every word, which would slow the pipeline unfairly.
    with torch.no_grad():
        model.classifier.bias[0] = 9
    tag = transformers.pipeline(
        "token-classification", model, tokenizer=base, aggregation_strategy="simple"
    )
    return lambda texts: tag(texts, batch_size=batch_size)


class ComplexATAE(nn.Module):
    """`c-atae-lstm` on `torch.nn.LSTM` with packed sequences."""

    def __init__(self, words: int, width: int = 300):
        super().__init__()
        self.vectors = nn.Embedding(words, width).requires_grad_(False)
        self.maps, self.states, self.aspects = (
            nn.ModuleList(nn.Linear(width, width, bias=False) for _ in "ri")
            for _ in range(3)
        )
        self.query = nn.ModuleList(nn.Linear(width, 1, bias=False) for _ in "ri")
        self.lstms = nn.ModuleList(nn.LSTM(2 * width, width) for _ in "ri")
        self.classifier, self.dropout = nn.Linear(2 * width, 3), nn.Dropout(0.5)

    def forward(self, ids, aspect_mask, lengths):
        states, aspects = [], []
        for project, lstm in zip(self.maps, self.lstms, strict=True):
            x = self.dropout(project(self.vectors(ids)))
            aspects.append((x * aspect_mask).sum(0) / aspect_mask.sum(0))
            x = torch.cat([aspects[-1].expand_as(x), x], -1)
            packed = rnn.pack_padded_sequence(x, lengths, enforce_sorted=False)
            states.append(rnn.pad_packed_sequence(lstm(packed)[0])[0])

        def times(w, z):
            return w[0](z[0]) - w[1](z[1]), w[1](z[0]) + w[0](z[1])

        parts = zip(times(self.states, states), times(self.aspects, aspects), strict=True)
        real, imaginary = ((h + a).tanh() for h, a in parts)
        scores = self.query[0](real) - self.query[1](imaginary)
        padding = (torch.arange(len(ids))[:, None] >= lengths)[..., None]
        weights = scores.masked_fill(padding, -1e9).softmax(0)
        return self.classifier(self.dropout((weights * torch.cat(states, -1)).sum(0)))


def packed_lstm(rows):
    vocabulary, items = {}, []
    for row, label in zip(rows, rows.label_ids().tolist(), strict=True):
        parts = [
            p.lower().split()
            for p in (row.text[: row.start], row.aspect, row.text[row.end :])
        ]
        ids = [
            vocabulary.setdefault(word, len(vocabulary))
            for part in parts
            for word in part
        ]
        marks = [[float(at == 1)] for at, part in enumerate(parts) for _ in part]
        items.append((torch.tensor(ids), torch.tensor(marks), label))
    model = ComplexATAE(len(vocabulary))
    optimizer = torch.optim.Adam(
        [p for p in model.parameters() if p.requires_grad], fused=True
    )

    def epoch(rows):
        random.shuffle(items)
        for start in range(0, len(rows), 32):
            ids, marks, labels = zip(*items[start : start + 32], strict=True)
            lengths = torch.tensor([len(each) for each in ids])
            logits = model(rnn.pad_sequence(ids), rnn.pad_sequence(marks), lengths)
            nn.functional.cross_entropy(logits, torch.tensor(labels)).backward()
            optimizer.step()
            optimizer.zero_grad()

    return epoch
