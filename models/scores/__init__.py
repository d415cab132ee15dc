"""The few shapes that fitted models take. Predicting, explaining and exporting are written once a shape.

Every shape has:

- `outputs`: 1 for a regression, 1 for two classes (in favour of `positive`), otherwise one a class;
- `scores(rows)`: rows × outputs, finite unless the arithmetic overflowed. Where a model has
  probabilities of its own, they are the logistic function or the softmax of these;
- `link`: how a regression's score relates to its prediction;
- `explain(rows, output)`: the split of each row's score for the output at the same place in `output`;
- `doubts(rows)`: notices about rows that the model knows too little about.
"""
