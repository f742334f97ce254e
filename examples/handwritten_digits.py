"""Reads handwritten digits, and shows the training images behind the closest call.

The images are Alpaydin and Kaynak's, as scikit-learn ships them.
"""

import numpy as np
from matplotlib import pyplot
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import mercer

X, X_test, y, y_test = train_test_split(*load_digits(return_X_y=True), random_state=0)
model = mercer.KernelRidgeClassifier(alpha=0.01).fit(X, y)
accuracy = model.score(X_test, y_test)
print(f"The model reads {accuracy:.1%} of the test images correctly.")

scores = np.sort(model.decision_function(X_test))
closest = np.argmin(scores[:, -1] - scores[:, -2])
(why,) = model.explain(X_test[[closest]], top=5, by="similarity")
print(why)

figure, axes = pyplot.subplots(1, 6, figsize=(7, 1.6), layout="constrained")
titles = [f"Is it a {why.prediction}?", *(f"A {label}" for label in why.labels)]
for ax, image, title in zip(axes, [X_test[closest], *X[why.rows]], titles, strict=True):
    ax.imshow(image.reshape(8, 8), cmap="gray_r")
    ax.set(title=title, xticks=[], yticks=[])
figure.savefig("handwritten_digits.png")
