//! Reads a support vector machine in LIBSVM's format.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::str::FromStr;

use super::conventions::{ZERO_BASED, sign};
use crate::data::{Array, Classes, MAX_PAIRED_CLASSES, Matrix};
use crate::error::{Error, Result};
use crate::kernel::Kernel;
use crate::model::fitted::{
    Expansion, Machines, Method, Model, Predictor, StoredTargets, Terms, one_class_labels,
};
use crate::model::params::{SvmObjective, SvmTask};
use crate::solver::FitReport;

const KEYS: [&str; 10] = [
    "svm_type",
    "kernel_type",
    "degree",
    "gamma",
    "coef0",
    "nr_class",
    "total_sv",
    "rho",
    "label",
    "nr_sv",
];
const PROBABILITY_KEYS: [&str; 3] = ["probA", "probB", "prob_density_marks"];

/// Returns [`Error::ModelFile`] with a formatted message.
macro_rules! damaged {
    ($($message:tt)+) => {
        return Err(Error::ModelFile(format!($($message)+)))
    };
}

impl Model {
    /// The support vector machine in a model file of LIBSVM's. Its rows are sparse, and its classes
    /// keep the file's order, which is what breaks ties. Probabilities are left out, with a warning.
    ///
    /// Index j is column j − 1, unless index 0 occurs; the [`metadata`](Self::metadata) says which,
    /// as `mercer.zero_based`. The model is as wide as the last column that its support vectors use.
    pub fn from_libsvm(text: &str) -> Result<Self> {
        let mut lines = text.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty());
        let header = Header::read(&mut lines)?;
        let (task, kernel) = (header.task()?, header.kernel()?);
        let classes = header.one::<u32>("nr_class")? as usize;
        if classes < 2 || (task != SvmTask::Classify && classes != 2) {
            damaged!("nr_class is {classes}, which this kind of machine cannot have");
        }
        if classes > MAX_PAIRED_CLASSES {
            damaged!("nr_class is {classes}, and an SVM may have at most {MAX_PAIRED_CLASSES}");
        }
        let sign = sign(task, classes);
        let rho = header.list::<Finite>("rho", classes * (classes - 1) / 2)?;

        let (mut vectors, total) = (Vectors::read(lines, classes - 1)?, header.one("total_sv")?);
        if vectors.len() != total {
            damaged!("total_sv is {total}, but the file has {} support vectors", vectors.len());
        }
        let coefficients = vectors.coefficients.drain(..).map(|a| sign * a).collect();
        let coefficients = Array::new(coefficients, total, classes - 1)?;
        let (support, rows, zero_based) = if kernel == Kernel::precomputed() {
            vectors.into_numbers()
        } else {
            vectors.into_rows()
        }?;
        let mut terms =
            Terms::new(support, coefficients, rho.iter().map(|rho| -sign * rho.0).collect());
        let names = match task {
            SvmTask::Classify => {
                terms.class_sizes = header.class_sizes(classes, total)?;
                Some(header.labels(classes)?)
            }
            SvmTask::Regress => None,
            SvmTask::OneClass => Some(one_class_labels()),
        };

        let mut report = FitReport::exact("libsvm", "it was imported".into());
        if PROBABILITY_KEYS.iter().any(|key| header.0.contains_key(key)) {
            report.warnings.push(
                "LIBSVM's probabilities were not imported, since they can contradict its predictions"
                    .into(),
            );
        }
        if !text.ends_with('\n') {
            report.warnings.push("the last line has no end, so it may have been cut short".into());
        }
        let machines = Machines {
            task,
            objective: SvmObjective::default(),
            calibrations: Vec::new(),
            steps: Vec::new(),
        };
        let features = rows.columns();
        let mut expansion = Expansion::new(kernel, false, rows, terms)
            .map_err(|error| Error::ModelFile(error.to_string()))?;
        if task == SvmTask::Classify {
            let runs = expansion.class_sizes().iter().enumerate();
            let labels = runs.flat_map(|(class, &size)| std::iter::repeat_n(class, size));
            expansion.targets = StoredTargets::Classes(labels.collect());
        }
        Ok(Self {
            predictor: Predictor::Expansion(Method::Svm(machines), expansion),
            classes: names,
            features,
            training_rows: total,
            preparation: None,
            images: None,
            report,
            tuning: None,
            threshold: None,
            weights: None,
            factors: Default::default(),
            correction: None,
            blend: None,
            spread: None,
            unmapped_rows: None,
            metadata: BTreeMap::from([(ZERO_BASED.into(), zero_based.to_string())]),
        })
    }
}

fn at_line(number: usize, cause: impl Display) -> Error {
    Error::ModelFile(format!("line {number}: {cause}"))
}

fn parse<T: FromStr>(word: &str, line: usize, what: &str) -> Result<T> {
    word.parse().map_err(|_| at_line(line, format!("\"{word:.40}\" is not a valid {what}")))
}

struct Finite(f64);

impl FromStr for Finite {
    type Err = ();

    fn from_str(word: &str) -> Result<Self, ()> {
        word.parse().ok().filter(|value: &f64| value.is_finite()).map(Self).ok_or(())
    }
}

/// The words after each key, and its line.
struct Header<'a>(BTreeMap<&'a str, (&'a str, usize)>);

impl<'a> Header<'a> {
    fn read(lines: &mut impl Iterator<Item = (&'a str, usize)>) -> Result<Self> {
        let mut fields = BTreeMap::new();
        for (line, number) in lines {
            let line = line.trim();
            let (key, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
            if line == "SV" {
                return Ok(Self(fields));
            }
            if !KEYS.contains(&key) && !PROBABILITY_KEYS.contains(&key) {
                return Err(at_line(
                    number,
                    format!("\"{key:.40}\" is not a key of a LIBSVM model"),
                ));
            }
            if fields.insert(key, (rest, number)).is_some() {
                return Err(at_line(number, format!("{key} is given twice")));
            }
        }
        damaged!("the file ends before the line SV, so it is not a whole LIBSVM model")
    }

    fn list<T: FromStr>(&self, key: &str, count: usize) -> Result<Vec<T>> {
        let Some(&(words, line)) = self.0.get(key) else { damaged!("the model has no {key}") };
        let values: Vec<T> =
            words.split_whitespace().map(|word| parse(word, line, key)).collect::<Result<_>>()?;
        if values.len() != count {
            return Err(at_line(line, format!("{key} has {} values, not {count}", values.len())));
        }
        Ok(values)
    }

    fn one<T: FromStr>(&self, key: &str) -> Result<T> {
        self.list(key, 1).map(|mut values| values.swap_remove(0))
    }

    fn task(&self) -> Result<SvmTask> {
        Ok(match self.one::<String>("svm_type")?.as_str() {
            "c_svc" | "nu_svc" => SvmTask::Classify,
            "epsilon_svr" | "nu_svr" => SvmTask::Regress,
            "one_class" => SvmTask::OneClass,
            other => damaged!("{other:?} is not one of LIBSVM's five svm_type values"),
        })
    }

    fn kernel(&self) -> Result<Kernel> {
        let number = |key| self.one::<Finite>(key).map(|number| number.0);
        Ok(match self.one::<String>("kernel_type")?.as_str() {
            "linear" => Kernel::linear(),
            "polynomial" => {
                Kernel::polynomial(number("gamma")?, number("coef0")?, self.one("degree")?)
            }
            "rbf" => Kernel::rbf(number("gamma")?),
            "sigmoid" => Kernel::sigmoid(number("gamma")?, number("coef0")?),
            "precomputed" => Kernel::precomputed(),
            other => damaged!("{other:?} is not one of LIBSVM's five kernel_type values"),
        })
    }

    fn class_sizes(&self, classes: usize, total: usize) -> Result<Vec<usize>> {
        let sizes = self.list::<u32>("nr_sv", classes)?;
        let sum: u64 = sizes.iter().copied().map(u64::from).sum();
        if sum != total as u64 {
            damaged!("nr_sv adds up to {sum}, but total_sv is {total}");
        }
        Ok(sizes.into_iter().map(|size| size as usize).collect())
    }

    fn labels(&self, classes: usize) -> Result<Classes> {
        let labels = self.list("label", classes)?;
        if BTreeSet::from_iter(&labels).len() < classes {
            damaged!("two classes have the same label");
        }
        Ok(Classes::Integers(labels))
    }
}

/// The lines after the header: coefficients, then `index:value` pairs.
#[derive(Default)]
struct Vectors {
    coefficients: Vec<f64>,
    offsets: Vec<usize>,
    indices: Vec<u32>,
    values: Vec<f64>,
}

/// The support, its rows, and whether indices start at 0.
type Support = (Vec<usize>, Matrix<'static>, bool);

impl Vectors {
    fn read<'a>(lines: impl Iterator<Item = (&'a str, usize)>, columns: usize) -> Result<Self> {
        let mut all = Self { offsets: vec![0], ..Self::default() };
        for (line, number) in lines {
            let (mut words, mut last) = (line.split_whitespace(), None);
            for _ in 0..columns {
                let word =
                    words.next().ok_or_else(|| at_line(number, "a coefficient is missing"))?;
                all.coefficients.push(parse::<Finite>(word, number, "coefficient")?.0);
            }
            for word in words {
                let (index, value) = word
                    .split_once(':')
                    .ok_or_else(|| at_line(number, format!("\"{word:.40}\" is not index:value")))?;
                let index = parse(index, number, "index")?;
                if last.replace(index) >= Some(index) {
                    return Err(at_line(number, "the indices must rise"));
                }
                all.indices.push(index);
                all.values.push(parse::<Finite>(value, number, "value")?.0);
            }
            all.offsets.push(all.indices.len());
        }
        Ok(all)
    }

    fn len(&self) -> usize {
        self.offsets.len() - 1
    }

    fn into_rows(mut self) -> Result<Support> {
        let (support, zero_based) = ((0..self.len()).collect(), self.indices.contains(&0));
        self.indices.iter_mut().for_each(|index| *index -= u32::from(!zero_based));
        let width = self.indices.iter().max().map_or(1, |&last| last as usize + 1);
        Ok((support, Matrix::sparse(self.offsets, self.indices, self.values, width)?, zero_based))
    }

    /// With a precomputed kernel, a support vector is only `0:n`, for the training row n.
    fn into_numbers(self) -> Result<Support> {
        let numbers: Vec<usize> = self.values.iter().map(|&value| value as u32 as usize).collect();
        let well_formed = self.offsets.iter().copied().eq(0..=self.len())
            && self.indices.iter().all(|&index| index == 0)
            && numbers.iter().map(|&number| number as f64).eq(self.values);
        if !well_formed {
            damaged!(
                "with a precomputed kernel, each support vector must be 0: and its row's number"
            );
        }
        let zero_based = numbers.contains(&0);
        let support: Vec<usize> =
            numbers.iter().map(|row| row - usize::from(!zero_based)).collect();
        let width = support.iter().max().map_or(1, |last| last + 1);
        Ok((support, Matrix::dense(Vec::<f64>::new(), 0, width)?, zero_based))
    }
}
