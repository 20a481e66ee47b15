//! Every word, with its meaning.

use cipherblas_base::Result;
use cipherblas_ir::Curve as Kind;

use super::word::Word;
use crate::language::function::{Curve, End};
use crate::language::syntax::printable;
use crate::language::walk::Value;

type Meaning = fn(&mut Word) -> Result<Value>;

const WORDS: [(&str, Meaning); 58] = [
    ("abs", |word| word.entrywise(Curve(Kind::Abs))),
    ("argmax", |word| word.arg_extreme(End::Largest)),
    ("argmin", |word| word.arg_extreme(End::Least)),
    ("argsort", |word| word.argsort()),
    ("array", |word| word.only_array()),
    ("avg_pool2d", |word| word.avg_pool2d()),
    ("cat", |word| word.concatenate()),
    ("concatenate", |word| word.concatenate()),
    ("conv1d", |word| word.convolution(true)),
    ("conv2d", |word| word.convolution(false)),
    ("corrcoef", |word| word.corrcoef()),
    ("cov", |word| word.cov()),
    ("cumsum", |word| word.cumsum()),
    ("diag", |word| word.diag()),
    ("dot", |word| word.dot()),
    ("einsum", |word| word.einsum()),
    ("exp", |word| word.entrywise(Curve(Kind::Exp))),
    ("expand_dims", |word| word.expand_dims()),
    ("flatten", |word| word.flatten()),
    ("gelu", |word| word.gelu()),
    ("inv", |word| word.inv()),
    ("layer_norm", |word| word.layer_norm()),
    ("leaky_relu", |word| word.leaky_relu()),
    ("log", |word| word.entrywise(Curve(Kind::Log))),
    ("matmul", |word| word.matmul()),
    ("max", |word| word.extreme(End::Largest)),
    ("max_pool2d", |word| word.max_pool2d()),
    ("maximum", |word| word.extreme_of_two(End::Largest)),
    ("mean", |word| word.reduction(Some(0))),
    ("min", |word| word.extreme(End::Least)),
    ("minimum", |word| word.extreme_of_two(End::Least)),
    ("norm", |word| word.norm()),
    ("outer", |word| word.outer()),
    ("permute", |word| word.transpose()),
    ("polyval", |word| word.polyval()),
    ("ravel", |word| word.flatten()),
    ("relu", |word| word.entrywise(Curve::RELU)),
    ("reshape", |word| word.reshape()),
    ("roll", |word| word.roll()),
    ("rsqrt", |word| word.rsqrt()),
    ("sigmoid", |word| word.entrywise(Curve(Kind::Sigmoid))),
    ("silu", |word| word.entrywise(Curve(Kind::Silu))),
    ("softmax", |word| word.softmax()),
    ("solve", |word| word.solve()),
    ("sqrt", |word| word.entrywise(Curve::SQRT)),
    ("square", |word| word.square()),
    ("squeeze", |word| word.squeeze()),
    ("stack", |word| word.stack()),
    ("std", |word| word.std()),
    ("sum", |word| word.reduction(None)),
    ("swapaxes", |word| word.swapaxes()),
    ("tanh", |word| word.entrywise(Curve(Kind::Tanh))),
    ("trace", |word| word.trace()),
    ("transpose", |word| word.transpose()),
    ("unsqueeze", |word| word.expand_dims()),
    ("var", |word| word.var()),
    ("view", |word| word.reshape()),
    ("watch", |word| word.watch()),
];

impl Word<'_, '_> {
    pub(in crate::language) fn value(&mut self) -> Result<Value> {
        let function = self.call.function;
        if let Some((_, meaning)) = WORDS.iter().find(|(name, _)| *name == function) {
            return meaning(self);
        }
        let names = WORDS.map(|(name, _)| name);
        let lowercase = function.to_lowercase();
        let nearest = names
            .iter()
            .min_by_key(|name| strsim::damerau_levenshtein(name, &lowercase))
            .expect("there are words");
        Err(self.invalid(format_args!(
            "unknown function `{}`; the nearest is `{nearest}`. There are {}",
            printable(function),
            names.join(", ")
        )))
    }
}
