//! Rows of different lengths in one allocation: the edges of a graph.

use rayon::prelude::*;

/// How many rows one thread makes at a time.
const CHUNK: usize = 1024;

pub struct Table<T> {
    /// Where each row starts, and where the last one ends.
    starts: Vec<u32>,
    items: Vec<T>,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self {
            starts: vec![0],
            items: Vec::new(),
        }
    }
}

impl<T: Copy + Default> Table<T> {
    /// Sorts `(row, item)` pairs into `rows` rows, keeping their order within each.
    pub fn grouped(rows: usize, pairs: impl Iterator<Item = (u32, T)> + Clone) -> Self {
        let mut starts = vec![0_u32; rows + 2];
        pairs
            .clone()
            .for_each(|(row, _)| starts[row as usize + 2] += 1);
        for row in 2..starts.len() {
            starts[row] += starts[row - 1];
        }
        let mut items = vec![T::default(); starts[rows + 1] as usize];
        pairs.for_each(|(row, item)| {
            let next = &mut starts[row as usize + 1];
            items[*next as usize] = item;
            *next += 1;
        });
        starts.pop();
        Self { starts, items }
    }

    pub fn push(&mut self, row: impl IntoIterator<Item = T>) {
        self.items.extend(row);
        self.starts.push(self.items.len() as u32);
    }

    /// Adds `count` rows on all cores. `row` appends the items of the one with a given index.
    pub fn push_many(&mut self, count: usize, row: impl Fn(usize, &mut Vec<T>) + Sync)
    where
        T: Send,
    {
        let part = |chunk: usize| {
            let mut part = Self::default();
            for index in chunk * CHUNK..count.min((chunk + 1) * CHUNK) {
                row(index, &mut part.items);
                part.starts.push(part.items.len() as u32);
            }
            part
        };
        let parts: Vec<Self> = (0..count.div_ceil(CHUNK))
            .into_par_iter()
            .map(part)
            .collect();
        self.starts.reserve(count);
        self.items
            .reserve(parts.iter().map(|part| part.items.len()).sum());
        for part in parts {
            let before = self.items.len() as u32;
            self.starts
                .extend(part.starts[1..].iter().map(|start| before + start));
            self.items.extend(part.items);
        }
    }

    pub fn rows(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn row(&self, row: usize) -> &[T] {
        &self.items[self.starts[row] as usize..self.starts[row + 1] as usize]
    }

    /// Every `(row, item)`.
    pub fn pairs(&self) -> impl Iterator<Item = (u32, T)> + Clone {
        (0..self.rows())
            .flat_map(move |row| self.row(row).iter().map(move |&item| (row as u32, item)))
    }
}
