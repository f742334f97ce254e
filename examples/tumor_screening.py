"""Screens tumors, where a miss costs more than a false alarm, and explains one diagnosis.

The data is Wolberg, Street and Mangasarian's, as scikit-learn ships it.
"""

from matplotlib import pyplot
from sklearn.datasets import load_breast_cancer
from sklearn.metrics import precision_score, recall_score
from sklearn.model_selection import train_test_split

import mercer

data = load_breast_cancer(as_frame=True)
X, is_malignant = data.data.filter(like="mean"), data.target == 0
X, X_test, y, y_test = train_test_split(X, is_malignant, random_state=0)

# A tumor is referred if its probability of being malignant is above 10 %.
model = mercer.AutoKernelClassifier(threshold=0.1).fit(X, y)
referred = model.predict(X_test)
recall, precision = recall_score(y_test, referred), precision_score(y_test, referred)
print(f"The screen finds {recall:.0%} of the malignant tumors.")
print(f"Of those that it refers, {precision:.0%} are malignant.")

patient = X_test[referred][:1]
contributions, baseline = model.explain_features(patient)
chance = model.predict_proba(patient)[0, 1]
figure, ax = pyplot.subplots(layout="constrained")
ax.barh(X.columns, contributions[0, :, 1])
ax.set_xlabel(
    f"Contribution to a probability of {chance:.2f}, from a baseline of {baseline[1]:.2f}"
)
figure.savefig("tumor_screening.png")
