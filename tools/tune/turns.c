#include "tools/tune/turns.h"

static void overtake(struct ge_turns *turns)
{
    turns->round++;
    turns->progress.cancel = true;
    pthread_cond_broadcast(&turns->changed);
}

bool ge_turn_begin(struct ge_turns *turns, bool patient)
{
    pthread_mutex_lock(&turns->lock);
    if (!patient)
        overtake(turns);
    uint64_t round = turns->round;
    while (turns->taken && turns->round == round)
        pthread_cond_wait(&turns->changed, &turns->lock);
    bool granted = turns->round == round && !turns->closed;
    if (granted) {
        turns->taken = true;
        turns->progress.cancel = false;
        turns->progress.done = 0;
    }
    pthread_mutex_unlock(&turns->lock);
    return granted;
}

void ge_turn_end(struct ge_turns *turns)
{
    pthread_mutex_lock(&turns->lock);
    turns->taken = false;
    pthread_cond_broadcast(&turns->changed);
    pthread_mutex_unlock(&turns->lock);
}

void ge_turns_close(struct ge_turns *turns)
{
    pthread_mutex_lock(&turns->lock);
    turns->closed = true;
    overtake(turns);
    pthread_mutex_unlock(&turns->lock);
}
