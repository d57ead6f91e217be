#include "symptoms.h"

#include "tpa/link/timing.h"

#include <math.h>

bool tpa_has_symptom(const tpa_advisor *a, tpa_subject subject, uint32_t name, const char *label)
{
    return tpa_has_trait(a->rank->linked, subject, name, TPA_SYMPTOM) &&
           tpa_equal(tpa_trait_of(a->rank->linked, subject, name, TPA_SYMPTOM).label, label);
}

const bool *tpa_kernels_with(const tpa_advisor *a, const char *label)
{
    const tpa_linked *linked = a->rank->linked;
    bool *kernels = NULL;
    for (size_t i = 0; i < linked->kernels.count; i++) {
        if (!tpa_has_symptom(a, TPA_OF_GPU, linked->kernels.items[i].name, label))
            continue;
        kernels = kernels ? kernels : TPA_NEW(a->arena, bool, linked->kernels.count);
        kernels[i] = true;
    }
    return kernels;
}

double tpa_time_of_kernels(const tpa_advisor *a, const bool *kernels)
{
    double time = 0;
    TPA_EACH (site, a->rank->linked->selected.sites)
        time += kernels && kernels[site->key.kernel] ? (double)site->time : 0;
    return time;
}

tpa_treatment tpa_new_treatment(const tpa_advisor *a)
{
    return (tpa_treatment){tpa_new_fix(a),
                           .site_times = TPA_NEW(a->arena, double, a->rank->linked->selected.sites.count)};
}

void tpa_treat(const tpa_advisor *a, tpa_treatment *treatment, const tpa_work *work, double kept)
{
    const tpa_linked *linked = a->rank->linked;
    if (kept >= 1 || !tpa_is_work_selected(linked, work) || !tpa_can_be_fixed(a, work))
        return;
    tpa_scale_work(&treatment->fix, work, kept);
    if (!tpa_is_open_to_advice(a, work))
        return;
    const tpa_site *sites = linked->selected.sites.items, *site = tpa_site_of(linked, work);
    double time = (double)tpa_exclusive_time(linked, work);
    treatment->time += time;
    treatment->time_left += time * kept;
    treatment->count++;
    treatment->site_times[site - sites] += time;
    if (!treatment->worst ||
        treatment->site_times[site - sites] > treatment->site_times[treatment->worst - sites])
        treatment->worst = site;
}

tpa_treatment tpa_treat_sites(const tpa_advisor *a, const double *kept)
{
    const tpa_linked *linked = a->rank->linked;
    tpa_treatment treatment = tpa_new_treatment(a);
    double saving = 0;
    for (size_t i = 0; i < linked->selected.sites.count; i++)
        saving += (1 - kept[i]) * (double)linked->selected.sites.items[i].time;
    if (!tpa_is_worth_pricing(a, saving))
        return treatment;
    for (size_t i = 0; i < linked->work.count; i++)
        if (linked->selected.site_of[i])
            tpa_treat(a, &treatment, &linked->work.items[i], kept[linked->selected.site_of[i] - 1]);
    return treatment;
}

double tpa_add_call_time(const tpa_advisor *a, tpa_cover *by_track, const tpa_work *work, uint32_t op)
{
    const tpa_linked *linked = a->rank->linked;
    if (!work->launch || tpa_replay_of(linked, work))
        return 0;
    const tpa_op_call *call = &linked->ops.items[op];
    const tpa_span *span = call->number
                               ? &linked->trace->tracks.items[call->track].ops.items[call->number - 1].span
                               : &work->launch->call->span;
    tpa_cover *times = &by_track[work->launch->track];
    if (times->count && TPA_LAST(*times).start == span->start)
        return 0;
    TPA_PUSH(a->arena, *times, (tpa_stretch){span->start, span->end});
    return tpa_is_open_to_advice(a, work) ? (double)tpa_duration(span) : 0;
}

void tpa_remove_calls(const tpa_advisor *a, tpa_scenario *fix, tpa_cover *by_track)
{
    for (uint32_t track = 0; track < a->rank->linked->trace->tracks.count; track++) {
        tpa_cover times = {0};
        TPA_SORT(by_track[track], tpa_by_leading_integer, NULL);
        TPA_EACH (call, by_track[track])
            tpa_cover_add(a->arena, &times, call->start, call->end);
        tpa_remove_own_work(a, fix, track, times);
    }
}

const char *tpa_treated_phrase(const tpa_advisor *a, const tpa_treatment *treatment, const char *noun)
{
    /* Of the same time as the saving, which would otherwise seem to exceed it. */
    double percent = fmin(100, 100 * treatment->time / tpa_device_count(a) / (a->elapsed - a->start_up));
    const char *whole = a->is_warm ? "warm steps' time" : "elapsed time";
    return tpa_format(a->arena, "%s take%s %s, %s%.0f%% of the %s", tpa_counted(a, treatment->count, noun),
                      treatment->count > 1 ? "" : "s", tpa_timed(a, treatment->time),
                      percent < 1 ? "under " : "", fmax(percent, 1),
                      a->start_up > 0 ? "time after start-up" : whole);
}

void tpa_add_treated(tpa_advisor *a, const tpa_treatment *treatment, tpa_finding finding)
{
    finding.place = tpa_site_phrase(a, treatment->worst);
    finding.table = finding.table ? finding.table : "kernels";
    finding.subject = tpa_text_of(a->rank->linked, tpa_kernel_at(a, treatment->worst)->name);
    tpa_add_finding(a, finding);
}
