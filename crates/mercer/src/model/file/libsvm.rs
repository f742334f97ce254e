//! LIBSVM's text format for models, in which feature j is column j − 1.

use std::collections::BTreeMap;

use std::str::FromStr;

use crate::data::{Array, Classes, Matrix, Scale};
use crate::error::{Error, Result, ensure};
use crate::kernel::Kernel;
use crate::model::expansion::{Description, Expansion, Terms};
use crate::model::fitted::{Body, Model};
use crate::model::method::Method;

use crate::model::svm::{Machines, Task, one_class_labels};
use crate::solver::FitReport;

impl Model {
    /// A support vector machine as the text that LIBSVM's `svm-predict` reads, with every digit.
    ///
    /// The format has no place for probabilities like these, which are left out. A model that it
    /// could not predict the same with is refused.
    pub fn to_libsvm(&self) -> Result<String> {
        let Body::Expansion(Method::Svm(machines), expansion) = &self.body else {
            return Err(Error::Invalid(format!(
                "LIBSVM has support vector machines only, and this is a {} model",
                self.kind()
            )));
        };
        let unprepared = self
            .preparation
            .as_ref()
            .is_none_or(|preparation| preparation.scale_method() == Scale::None);
        ensure!(
            unprepared,
            "LIBSVM cannot scale its input as this model does; train it without scaling"
        );
        ensure!(!machines.break_ties, "LIBSVM cannot break ties as this model does");
        let kernel = expansion.kernel().classic().ok_or_else(|| {
            Error::Invalid(format!("LIBSVM has no kernel like {}", expansion.kernel()))
        })?;
        let svm_type = match (machines.task, machines.nu) {
            (Task::Classify, None) => "c_svc",
            (Task::Classify, Some(_)) => "nu_svc",
            (Task::Regress, None) => "epsilon_svr",
            (Task::Regress, Some(_)) => "nu_svr",
            (Task::OneClass, _) => "one_class",
        };
        let sizes = expansion.class_sizes();
        let sign = if sizes.len() == 2 { -1.0 } else { 1.0 };
        let mut lines =
            vec![format!("svm_type {svm_type}"), format!("kernel_type {}", kernel.name)];
        lines.extend(kernel.degree.map(|degree| format!("degree {degree}")));
        lines.extend(kernel.gamma.map(|gamma| format!("gamma {gamma:?}")));
        lines.extend(kernel.coef0.map(|coef0| format!("coef0 {coef0:?}")));
        lines.push(format!("nr_class {}", sizes.len().max(2)));
        lines.push(format!("total_sv {}", expansion.support().len()));
        lines.push(format!("rho {}", spaced(expansion.intercepts().iter().map(|b| -sign * b))));
        if let (Task::Classify, Some(classes)) = (machines.task, &self.classes) {
            let labels: Option<Vec<i32>> =
                classes.names().iter().map(|name| name.parse().ok()).collect();
            let labels = labels.ok_or_else(|| {
                Error::Invalid("LIBSVM's labels must be whole numbers of 32 bits".into())
            })?;
            lines.extend([format!("label {}", spaced(labels)), format!("nr_sv {}", spaced(sizes))]);
        }
        lines.push("SV".into());
        for (i, number) in expansion.support().iter().enumerate() {
            let mut line = spaced(expansion.coefficients()[i].iter().map(|a| sign * a));
            let mut feature =
                |index: usize, value: &dyn std::fmt::Debug| line += &format!(" {index}:{value:?}");
            match kernel.name {
                "precomputed" => feature(0, &(number + 1)),
                _ => expansion.rows().row(i).for_each(|j, value| {
                    if value != 0.0 {
                        feature(j + 1, &value)
                    }
                }),
            }
            lines.push(line);
        }
        Ok(lines.join("\n") + "\n")
    }

    /// The support vector machine in a model file of LIBSVM's. Its rows are sparse, and its classes
    /// keep the file's order, which is what breaks ties. Probabilities are left out, with a warning.
    pub fn from_libsvm(text: &str) -> Result<Self> {
        let mut lines = text.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty());
        let header = Header::read(&mut lines)?;
        let task = match header.one::<String>("svm_type")?.as_str() {
            "c_svc" | "nu_svc" => Task::Classify,
            "epsilon_svr" | "nu_svr" => Task::Regress,
            "one_class" => Task::OneClass,
            other => {
                return Err(Error::ModelFile(format!(
                    "{other:?} is not one of LIBSVM's five svm_type values"
                )));
            }
        };
        let kernel = match header.one::<String>("kernel_type")?.as_str() {
            "linear" => Kernel::linear(),
            "polynomial" => Kernel::polynomial(
                header.one::<f64>("gamma")?,
                header.one("coef0")?,
                header.one("degree")?,
            ),
            "rbf" => Kernel::rbf(header.one::<f64>("gamma")?),
            "sigmoid" => Kernel::sigmoid(header.one::<f64>("gamma")?, header.one("coef0")?),
            other => {
                return Err(Error::ModelFile(format!(
                    "a model with the kernel_type {other:?} cannot be imported"
                )));
            }
        };
        let (classes, total) =
            (header.one::<u32>("nr_class")? as usize, header.one::<usize>("total_sv")?);
        if classes < 2 || (task != Task::Classify && classes != 2) {
            return Err(Error::ModelFile(format!(
                "nr_class is {classes}, which this kind of machine cannot have"
            )));
        }
        let sign = if task == Task::Classify && classes == 2 { -1.0 } else { 1.0 };
        let intercepts: Vec<f64> = header
            .list::<f64>("rho", classes * (classes - 1) / 2)?
            .iter()
            .map(|rho| -sign * rho)
            .collect();
        let (coefficients, rows) = support_vectors(lines, classes - 1, total, sign)?;
        let mut terms = Terms::new((0..total).collect(), coefficients, intercepts);
        let names = match task {
            Task::Classify => {
                terms.class_sizes = header.list("nr_sv", classes)?;
                Some(Classes::Integers(header.list("label", classes)?))
            }
            Task::Regress => None,
            Task::OneClass => Some(one_class_labels()),
        };
        if !terms.intercepts.iter().all(|b| b.is_finite()) {
            return Err(Error::ModelFile("rho is not finite".into()));
        }

        let mut report = FitReport::exact("libsvm", "it was imported".into());
        if header.0.keys().any(|key| key.starts_with("prob")) {
            report.warnings.push("LIBSVM's probabilities were not imported, since they can contradict its predictions".into());
        }
        let machines = Machines {
            task,
            c: None,
            nu: None,
            epsilon: None,
            break_ties: false,
            calibrations: Vec::new(),
            steps: Vec::new(),
        };
        let features = rows.columns();
        let expansion = Expansion::new(Description { kernel, single_suffices: false }, rows, terms)
            .map_err(|error| Error::ModelFile(error.to_string()))?;
        let body = Body::Expansion(Method::Svm(machines), expansion);
        Ok(Self {
            body,
            classes: names,
            features,
            training_rows: total,
            preparation: None,
            report,
            metadata: BTreeMap::new(),
        })
    }
}

fn spaced<T: std::fmt::Debug>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| format!("{item:?}")).collect::<Vec<_>>().join(" ")
}

fn at_line(number: usize, cause: impl std::fmt::Display) -> Error {
    Error::ModelFile(format!("line {number}: {cause}"))
}

fn parse<T: FromStr>(word: &str, line: usize) -> Result<T> {
    word.parse().map_err(|_| at_line(line, format!("{word:?} is not a valid value here")))
}

/// The words after each key, and its line.
struct Header<'a>(BTreeMap<&'a str, (&'a str, usize)>);

impl<'a> Header<'a> {
    fn read(lines: &mut impl Iterator<Item = (&'a str, usize)>) -> Result<Self> {
        let mut fields = BTreeMap::new();
        for (line, number) in lines {
            let (key, rest) =
                line.trim().split_once(char::is_whitespace).unwrap_or((line.trim(), ""));
            if fields.is_empty() && key != "svm_type" {
                return Err(at_line(number, "a LIBSVM model starts with svm_type"));
            }
            if key == "SV" {
                return Ok(Self(fields));
            }
            if fields.insert(key, (rest, number)).is_some() {
                return Err(at_line(number, format!("{key} is given twice")));
            }
        }
        Err(Error::ModelFile(
            "the file ends before the line SV, so it is not a whole LIBSVM model".into(),
        ))
    }

    fn list<T: FromStr>(&self, key: &str, count: usize) -> Result<Vec<T>> {
        let &(words, line) =
            self.0.get(key).ok_or_else(|| Error::ModelFile(format!("the model has no {key}")))?;
        let values =
            words.split_whitespace().map(|word| parse(word, line)).collect::<Result<Vec<T>>>()?;
        if values.len() == count {
            Ok(values)
        } else {
            Err(at_line(line, format!("{key} has {} values, not {count}", values.len())))
        }
    }

    fn one<T: FromStr>(&self, key: &str) -> Result<T> {
        self.list(key, 1).map(|mut values| values.swap_remove(0))
    }
}

/// Each line's `columns` coefficients, times `sign`, and its features.
fn support_vectors<'a>(
    lines: impl Iterator<Item = (&'a str, usize)>,
    columns: usize,
    total: usize,
    sign: f64,
) -> Result<(Array, Matrix<'static>)> {
    let (mut coefficients, mut offsets, mut indices, mut values) =
        (Vec::new(), vec![0], Vec::<u32>::new(), Vec::new());
    for (line, number) in lines {
        let finite = |word: &str| {
            parse::<f64>(word, number).and_then(|value| {
                if value.is_finite() {
                    Ok(value)
                } else {
                    Err(at_line(number, format!("{word} is not finite")))
                }
            })
        };
        let (mut words, mut last) = (line.split_whitespace(), 0);
        for _ in 0..columns {
            coefficients.push(
                sign * finite(words.next().ok_or_else(|| {
                    at_line(number, format!("{columns} coefficients were expected"))
                })?)?,
            );
        }
        for word in words {
            let (index, value) = word
                .split_once(':')
                .ok_or_else(|| at_line(number, format!("{word:?} is not index:value")))?;
            let index: u32 = parse(index, number)?;
            if index <= std::mem::replace(&mut last, index) {
                return Err(at_line(number, "feature indices must start at 1 and rise"));
            }
            indices.push(index - 1);
            values.push(finite(value)?);
        }
        offsets.push(indices.len());
    }
    if offsets.len() - 1 != total {
        return Err(Error::ModelFile(format!(
            "total_sv is {total}, but the file has {} support vectors",
            offsets.len() - 1
        )));
    }
    let width = indices.iter().max().map_or(1, |&last| last as usize + 1);
    Ok((
        Array::new(coefficients, total, columns)?,
        Matrix::sparse(offsets, indices, values, width)?,
    ))
}
