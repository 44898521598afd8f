//! Builds the trie that `src/table.rs` walks.

use std::collections::HashMap;

use crate::Result;

/// Marks an entry as a class. Any other is the offset of a node, in units of `ALIGN` entries.
const LEAF: u16 = 0x8000;
const ALIGN: usize = 8;

/// The words with `value` under `mask` are of `class`, unless an earlier cube holds them.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Cube {
    pub mask: u32,
    pub value: u32,
    pub class: u16,
}

struct Builder<'a> {
    levels: &'a [(u32, u32)],
    entries: Vec<u16>,
    /// Spares the work for cubes that were met before at the same level.
    solved: HashMap<(usize, Vec<Cube>), u16>,
    /// Stores equal nodes once.
    nodes: HashMap<Vec<u16>, u16>,
}

/// The trie's entries, with the root first. A word in no cube is of class 0.
pub fn build(cubes: &[Cube], levels: &[(u32, u32)]) -> Result<Vec<u16>> {
    let mut builder = Builder {
        levels,
        entries: vec![0; 1 << levels[0].1],
        solved: HashMap::new(),
        nodes: HashMap::new(),
    };
    let root = builder.children(0, cubes);
    builder.entries[..root.len()].copy_from_slice(&root);
    if builder.entries.len() / ALIGN >= usize::from(LEAF) {
        return Err("the trie has too many nodes".into());
    }
    Ok(builder.entries)
}

impl Builder<'_> {
    fn children(&mut self, level: usize, cubes: &[Cube]) -> Vec<u16> {
        let (shift, width) = self.levels[level];
        let all = (1u32 << width) - 1;
        let mut children: Vec<Vec<Cube>> = vec![Vec::new(); 1 << width];
        for cube in cubes {
            let (free, fixed) = (!(cube.mask >> shift) & all, cube.value >> shift & all);
            let keep = !(all << shift);
            let rest = Cube {
                mask: cube.mask & keep,
                value: cube.value & keep,
                ..*cube
            };
            // Visits every subset of the free bits.
            let subsets = std::iter::successors(Some(free), |&s| (s != 0).then(|| (s - 1) & free));
            for subset in subsets {
                let child = &mut children[(fixed | subset) as usize];
                if child.last().is_none_or(|last| last.mask != 0) {
                    child.push(rest);
                }
            }
        }
        children
            .into_iter()
            .map(|cubes| self.entry(level + 1, cubes))
            .collect()
    }

    fn entry(&mut self, level: usize, cubes: Vec<Cube>) -> u16 {
        match cubes.first() {
            None => return LEAF,
            Some(cube) if cube.mask == 0 => return LEAF | cube.class,
            Some(_) => {}
        }
        let key = (level, cubes);
        if let Some(&entry) = self.solved.get(&key) {
            return entry;
        }
        let node = self.children(level, &key.1);
        let entry = if node[0] & LEAF != 0 && node.iter().all(|&entry| entry == node[0]) {
            node[0]
        } else {
            *self.nodes.entry(node).or_insert_with_key(|node| {
                let offset = self.entries.len().next_multiple_of(ALIGN);
                self.entries.resize(offset, 0);
                self.entries.extend(node);
                (offset / ALIGN) as u16
            })
        };
        self.solved.insert(key, entry);
        entry
    }
}
