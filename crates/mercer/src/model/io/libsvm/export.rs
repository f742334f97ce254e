//! Writes a support vector machine in LIBSVM's format.

use std::fmt::Debug;

use super::conventions::{ZERO_BASED, sign};
use crate::data::{BlockKind, ColumnKind, Scale};
use crate::error::{Error, Result, ensure};
use crate::model::fitted::{Method, Model, Predictor};
use crate::model::params::SvmTask;

impl Model {
    /// A support vector machine as the text that LIBSVM's `svm-predict` reads, with every digit.
    /// Indices start at 1, unless the [`metadata`](Self::metadata) has `mercer.zero_based` as `true`.
    ///
    /// The format has no place for probabilities like these, which are left out. A model that it
    /// could not predict the same with is refused.
    pub fn to_libsvm(&self) -> Result<String> {
        let Predictor::Expansion(Method::Svm(machines), expansion) = &self.predictor else {
            return Err(Error::Invalid(format!(
                "LIBSVM has support vector machines only, and this is a {} model",
                self.kind()
            )));
        };
        if let Some(preparation) = &self.preparation {
            let kinds = preparation.kinds();
            ensure!(
                !kinds.contains(&ColumnKind::Texts) && !kinds.contains(&ColumnKind::VerbatimTexts),
                "LIBSVM cannot encode categories as this model does; train it on numbers alone"
            );
            ensure!(
                preparation
                    .blocks()
                    .iter()
                    .all(|block| matches!(block.kind, BlockKind::Number | BlockKind::Indicator)),
                "LIBSVM cannot encode dates as this model does; train it on numbers alone"
            );
            ensure!(
                preparation.scale_method() == Scale::None,
                "LIBSVM cannot scale its input as this model does; train it without scaling"
            );
        }
        ensure!(
            machines.objective.centers.is_none() || machines.task != SvmTask::Classify,
            "LIBSVM has no classifier with centers; train it without them"
        );
        ensure!(!machines.objective.break_ties, "LIBSVM cannot break ties as this model does");
        let kernel = expansion.kernel().as_libsvm().ok_or_else(|| {
            Error::Invalid(format!("LIBSVM has no kernel like {}", expansion.kernel()))
        })?;
        let svm_type = match (machines.task, machines.objective.nu) {
            (SvmTask::Classify, None) => "c_svc",
            (SvmTask::Classify, Some(_)) => "nu_svc",
            (SvmTask::Regress, None) => "epsilon_svr",
            (SvmTask::Regress, Some(_)) => "nu_svr",
            (SvmTask::OneClass, _) => "one_class",
        };
        let sizes = expansion.class_sizes();
        let sign = sign(machines.task, sizes.len());
        let mut lines =
            vec![format!("svm_type {svm_type}"), format!("kernel_type {}", kernel.name)];
        lines.extend(kernel.degree.map(|degree| format!("degree {degree}")));
        lines.extend(kernel.gamma.map(|gamma| format!("gamma {gamma:?}")));
        lines.extend(kernel.coef0.map(|coef0| format!("coef0 {coef0:?}")));
        lines.push(format!("nr_class {}", sizes.len().max(2)));
        lines.push(format!("total_sv {}", expansion.support().len()));
        lines.push(format!("rho {}", spaced(expansion.intercepts().iter().map(|b| -sign * b))));
        if let (SvmTask::Classify, Some(classes)) = (machines.task, &self.classes) {
            let labels =
                classes.names().iter().map(|name| label(name)).collect::<Result<Vec<_>>>()?;
            lines.extend([format!("label {}", spaced(labels)), format!("nr_sv {}", spaced(sizes))]);
        }
        lines.push("SV".into());
        let first = usize::from(self.metadata.get(ZERO_BASED).is_none_or(|value| value != "true"));
        for (i, number) in expansion.support().iter().enumerate() {
            let mut line = spaced(expansion.coefficients()[i].iter().map(|a| sign * a));
            if kernel.name == "precomputed" {
                line += &format!(" 0:{}", first + number);
            } else {
                expansion.rows().row(i).for_each(|j, value| {
                    if value != 0.0 {
                        line += &format!(" {}:{value:?}", first + j);
                    }
                });
            }
            lines.push(line);
        }
        Ok(lines.join("\n") + "\n")
    }
}

/// The class as a label that `svm-predict` would write in the same way.
fn label(class: &str) -> Result<i32> {
    class.parse().ok().filter(|label: &i32| label.to_string() == class).ok_or_else(|| {
        Error::Invalid(format!(
            "LIBSVM's labels are whole numbers of 32 bits, which {class:?} is not"
        ))
    })
}

fn spaced<T: Debug>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| format!("{item:?}")).collect::<Vec<_>>().join(" ")
}
