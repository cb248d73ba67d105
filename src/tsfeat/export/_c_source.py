"""The text of the C file and its header. The user's words enter it only through this module."""

import re
from string import Template

from tsfeat.export._generator import Program
from tsfeat.export._memory import lay_out

_HEADER = Template("""\
/* A fitted $kind, written by tsfeat. It is C99, and needs only libm. */
#ifndef ${NAME}_TSFEAT_H
#define ${NAME}_TSFEAT_H

#ifdef __cplusplus
extern "C" {
#endif

#define ${NAME}_N_CHANNELS $n_channels
#define ${NAME}_N_TIMEPOINTS $n_timepoints
#define $count $n_outputs
$classes
/* x is one series in its original units: x[channel * ${NAME}_N_TIMEPOINTS + time].
 * Fills $output[$count], and returns $result.
 * If x holds NaN or an infinity, fills it with NaN and returns -1.
 *
 * Calls share static working memory, so they must not overlap. To put that memory on the
 * stack instead, compile with -D${NAME}_STORAGE=auto. */
int ${name}_predict(const float *x, float *$output);

#ifdef __cplusplus
}
#endif

#endif
""")

# It repeats the header, so that it need not spell the name of a file.
_SOURCE = Template("""\
$header
#ifndef ${NAME}_STORAGE
#define ${NAME}_STORAGE static
#endif

/* Many steps share each function, so it must not be copied for each of them. Such copies also
 * give wrong results under gcc 12.2 -O2, which noipa prevents. */
#if defined(__GNUC__) && __GNUC__ >= 8
#define EMX_NODE_FN static __attribute__((noipa))
#elif defined(__GNUC__)
#define EMX_NODE_FN static __attribute__((noinline))
#endif

/* The weights and the steps were generated from an ONNX graph by emx-onnx-cgen. */
$definitions

$functions
$classes
int ${name}_predict(const float *x, float *$output) {
$arrays
    int64_t best[1] = {0};

    for (int32_t i = 0; i < (int32_t)${NAME}_N_CHANNELS * ${NAME}_N_TIMEPOINTS; ++i) {
        if (!isfinite(x[i])) {
            for (int32_t j = 0; j < $count; ++j) {
                $output[j] = NAN;
            }
            return -1;
        }
    }
$calls
    return (int)best[0];
}
""")


def identifier(stem: str) -> str:
    """Turn a file's name into the prefix of C names: "2 wrists" gives `model_2_wrists`."""
    name = "_".join(re.findall("[A-Za-z0-9]+", stem))
    return name if name[:1].isalpha() else f"model_{name}".rstrip("_")


def string_literal(text: str) -> str:
    """Quote text as UTF-8. A question mark is escaped too, since two start a trigraph."""
    if "\0" in text:
        raise ValueError(
            f"The class {text!r} holds a null character, which ends a string in C. "
            "Give that class another label, and fit again."
        )
    plain = set(range(32, 127)) - set(b'"\\?')
    return '"' + "".join(chr(b) if b in plain else f"\\{b:03o}" for b in text.encode()) + '"'


def write_out(
    program: Program,
    name: str,
    kind: str,
    shape: tuple[int, int, int],
    literals: list[str] | None,
) -> tuple[str, str]:
    """Return the source and the header.

    `shape` is channels, time points and outputs. A classifier has the `literals` of its classes.
    """
    count = f"{name.upper()}_N_{'CLASSES' if literals else 'TARGETS'}"
    output = "probabilities" if literals else "targets"
    words = {"name": name, "NAME": name.upper(), "count": count, "output": output}
    classes = f"const char *const {name}_classes[{count}]"
    header = _HEADER.substitute(
        words,
        kind=kind,
        n_channels=shape[0],
        n_timepoints=shape[1],
        n_outputs=shape[2],
        classes=f"\n/* The labels, as UTF-8 text. */\nextern {classes};\n" if literals else "",
        result=f"the label's index in {name}_classes" if literals else "0",
    )

    layout = lay_out(program.buffers, program.calls)
    # Each function takes arrays of its own shape, to which a void pointer converts. None writes x.
    pointers = {"series": "(void *)x", "outputs": f"(void *){output}"} | {
        buffer: f"(void *)({program.buffers[buffer].type}s + {offset})"
        for buffer, offset in layout.offsets.items()
    }
    used = dict.fromkeys(call.function for call in layout.calls)
    source = _SOURCE.substitute(
        words,
        header=header,
        definitions=program.definitions,
        functions="\n".join(program.functions[function] for function in used),
        classes=f"{classes} = {{{', '.join(literals)}}};\n" if literals else "",
        arrays="\n".join(
            f"    {name.upper()}_STORAGE {c_type} {c_type}s[{size}];"
            for c_type, size in layout.sizes.items()
        ),
        calls="\n".join(
            f"    {call.function}({', '.join(pointers.get(a, a) for a in call.arguments)});"
            for call in layout.calls
        ),
    )
    return source, header
