//! Chooses each column's decimal mark. The user's choice comes first, then the evidence of the
//! column's own cells, then that of the whole file.

use crate::cells::END;
use crate::number::Decimal;

/// A column keeps the mark that it was first read with, so that all batches agree.
pub struct DecimalMarks {
    settled: Vec<Option<Decimal>>,
    /// Whether points were read as decimal marks only because no cell had a comma.
    is_assumed: bool,
}

impl DecimalMarks {
    pub fn new(given: Option<Decimal>, columns: usize) -> Self {
        Self { settled: vec![given; columns], is_assumed: false }
    }

    /// The marks for one batch's columns. A mark is `None` if no cell shows which it is.
    pub fn of(&mut self, columns: &[String]) -> Result<Vec<Option<Decimal>>, &'static str> {
        let cells = |j: usize| columns[j].split_terminator([END]);
        let mut marks = self.settled[..columns.len()].to_vec();
        let open: Vec<usize> = (0..marks.len()).filter(|&j| marks[j].is_none()).collect();
        let is_marked = |&&j: &&usize| columns[j].contains(['.', ',']);
        if open.is_empty() {
            return Ok(marks);
        }
        if columns.iter().any(|cells| cells.contains(',')) {
            let file = Decimal::of((0..columns.len()).flat_map(cells));
            if std::mem::take(&mut self.is_assumed) && file == Some(Decimal::Comma) {
                return Err(
                    "decimal commas follow from here on, but points were read as decimal marks \
                            in earlier rows; give --decimal point or comma",
                );
            }
            open.iter().for_each(|&j| marks[j] = Decimal::of(cells(j)).or(file));
        } else {
            let is_in_doubt = |&j: &usize| {
                let mut pointed = cells(j).filter(|cell| cell.contains('.'));
                pointed.all(|cell| Decimal::Comma.parse(cell).is_some())
            };
            self.is_assumed |= open.iter().filter(is_marked).any(is_in_doubt);
            open.iter().for_each(|&j| marks[j] = Some(Decimal::Point));
        }
        open.iter().filter(is_marked).for_each(|&j| self.settled[j] = marks[j]);
        Ok(marks)
    }
}
