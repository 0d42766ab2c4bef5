#include "train_plot.h"

#include "files.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    PANEL_WIDTH = 420,
    HEIGHT = 300,
    LEFT = 60,
    RIGHT = 400,
    TOP = 40,
    BOTTOM = 250,
    MOST_TICKS = 5
};

typedef struct panel {
    const tn_trainer *trainer;
    const char *title;
    size_t field; /* of tn_metrics */
    double ceiling;
} panel;

static const struct series {
    const char *name, *style;
    size_t field; /* of tn_epoch */
} all_series[] = {
    {"training", "#0072b2'", offsetof(tn_epoch, training)},
    {"validation", "#d55e00' stroke-dasharray='6 3'", offsetof(tn_epoch, validation)},
};

/* NaN if it was not measured. */
static double point(const panel *p, const struct series *series, size_t epoch) {
    const tn_metrics *metrics =
        (const void *)((const char *)tn_trainer_epoch(p->trainer, epoch) + series->field);
    return metrics->rows ? *(const double *)(const void *)((const char *)metrics + p->field) : NAN;
}

static size_t epoch_count(const panel *p) {
    return (size_t)tn_trainer_progress(p->trainer)->epochs;
}

/* 1, 2 or 5 times a power of ten. */
static double tick_step(double range) {
    const double least = range / MOST_TICKS, unit = pow(10, floor(log10(least)));
    return unit * (least <= unit ? 1 : least <= 2 * unit ? 2 : least <= 5 * unit ? 5 : 10);
}

static double x_of(const panel *p, size_t epoch) {
    return LEFT + (RIGHT - LEFT) * ((double)epoch + 0.5) / (double)epoch_count(p);
}

static double y_of(const panel *p, double value) {
    return BOTTOM - (BOTTOM - TOP) * value / p->ceiling;
}

static void draw_axes(FILE *svg, panel *p) {
    double largest = 1e-30;
    for (size_t s = 0; s < LENGTH(all_series); s++)
        for (size_t i = 0; i < epoch_count(p); i++)
            if (isfinite(point(p, &all_series[s], i)))
                largest = fmax(largest, point(p, &all_series[s], i));
    const double step = tick_step(largest);
    const int ticks = (int)ceil(largest / step);
    p->ceiling = step * ticks;
    for (int tick = 0; tick <= ticks; tick++)
        fprintf(svg,
                "<path d='M%d %.1fH%d' stroke='#ddd'/><text x='%d' y='%.1f' "
                "text-anchor='end'>%g</text>\n",
                LEFT, y_of(p, tick * step), RIGHT, LEFT - 6, y_of(p, tick * step) + 4, tick * step);
    const size_t stride =
        epoch_count(p) > MOST_TICKS ? (size_t)tick_step((double)epoch_count(p)) : 1;
    for (size_t epoch = stride; epoch <= epoch_count(p); epoch += stride)
        fprintf(svg, "<text x='%.1f' y='%d' text-anchor='middle'>%zu</text>\n", x_of(p, epoch - 1),
                BOTTOM + 18, epoch);
    fprintf(svg, "<text x='%d' y='%d' text-anchor='middle'>epoch</text>\n", (LEFT + RIGHT) / 2,
            BOTTOM + 38);
    fprintf(svg, "<text x='%d' y='%d' font-weight='bold'>%s</text>\n", LEFT, TOP - 16, p->title);
}

static void draw_series(FILE *svg, const panel *p, const struct series *series) {
    const int legend = RIGHT - 190 + 95 * (int)(series - all_series);
    size_t drawn = 0;
    fprintf(svg, "<path fill='none' stroke-width='2' stroke='%s d='", series->style);
    for (size_t i = 0; i < epoch_count(p); i++)
        if (isfinite(point(p, series, i)))
            fprintf(svg, "%c%.1f %.1f", drawn++ ? 'L' : 'M', x_of(p, i),
                    y_of(p, point(p, series, i)));
    if (drawn)
        fprintf(svg, "%sM%d %dh22'/>\n<text x='%d' y='%d'>%s</text>\n", drawn == 1 ? "m-4 0h8" : "",
                legend, TOP - 20, legend + 27, TOP - 16, series->name);
    else
        fputs("'/>\n", svg);
}

tn_status cli_plot_training(const tn_trainer *trainer, const char *path, tn_error *err) {
    const bool classifies = cli_classifies(trainer);
    panel panels[] = {
        {trainer, "Loss", offsetof(tn_metrics, loss)},
        {trainer, classifies ? "Accuracy" : "MAE",
         classifies ? offsetof(tn_metrics, accuracy) : offsetof(tn_metrics, mae)},
    };
    cli_draft draft;
    cli_draft_open(&draft);
    FILE *svg = draft.stream;
    fprintf(
        svg,
        "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' font-family='sans-serif' "
        "font-size='12'>\n<rect width='100%%' height='100%%' fill='white'/>\n",
        2 * PANEL_WIDTH, HEIGHT);
    for (size_t i = 0; i < LENGTH(panels); i++) {
        fprintf(svg, "<g transform='translate(%zu)'>\n", i * PANEL_WIDTH);
        draw_axes(svg, &panels[i]);
        for (size_t s = 0; s < LENGTH(all_series); s++)
            draw_series(svg, &panels[i], &all_series[s]);
        fputs("</g>\n", svg);
    }
    fputs("</svg>\n", svg);
    return cli_draft_save(&draft, path, err);
}
