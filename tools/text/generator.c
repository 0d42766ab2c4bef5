#include "decoder.h"
#include "model_files.h"
#include "sampler.h"
#include "stream.h"
#include "tokenizer.h"

struct tn_generator {
    text_model_files files;
    text_decoder decoder;
    text_sampler sampler;
    text_stream stream;
    tn_generator_info info;
    text_buffer cached;  /* the int32_t tokens whose keys and values the cache holds */
    const float *logits; /* of the last of those; NULL if `piece.token` has yet to run */
    tn_piece piece;
    size_t generated;
    bool is_under_way;
};

static tn_status open_into(tn_generator *generator, tn_runtime *runtime, const char *path,
                           const tn_language_options *language, const tn_compile_options *compile,
                           tn_error *err) {
    const text_model_files *files = &generator->files;
    text_decoder *decoder = &generator->decoder;
    tn_language_options options;
    TRY(text_read_options(&options, sizeof options, language, err));
    options.single_use = true;
    TRY(text_model_files_read(&generator->files, runtime, path, &options, err));
    TRY(text_context(err,
                     text_decoder_create(decoder, runtime, files->model, files->genai,
                                         options.context, compile, err),
                     path));
    generator->info = (tn_generator_info){decoder->vocabulary,         decoder->context,
                                          decoder->executable,         files->chat_template.data,
                                          files->beginning_token.data, files->end_token.data};
    return text_sampler_create(&generator->sampler, decoder->vocabulary, err);
}

tn_status tn_generator_open(tn_runtime *runtime, const char *path,
                            const tn_language_options *language, const tn_compile_options *compile,
                            tn_generator **generator, tn_error *err) {
    *generator = NULL;
    if (!path)
        return text_fail(err, TN_ERROR_ARGUMENT, "the model's path is NULL");
    tn_generator *made = calloc(1, sizeof *made);
    if (!made)
        return text_no_memory(err);
    const tn_status status = open_into(made, runtime, path, language, compile, err);
    if (status == TN_OK)
        *generator = made;
    else
        tn_generator_release(made);
    return status;
}

void tn_generator_release(tn_generator *generator) {
    if (!generator)
        return;
    text_decoder_release(&generator->decoder);
    text_model_files_release(&generator->files);
    text_sampler_release(&generator->sampler);
    text_stream_release(&generator->stream);
    free(generator->cached.data);
    free(generator);
}

const tn_generator_info *tn_generator_describe(const tn_generator *generator) {
    return &generator->info;
}

tn_status tn_generator_tokenizer(const tn_generator *generator, const tn_tokenizer **tokenizer,
                                 tn_error *err) {
    const tn_error *reason = &generator->files.no_tokenizer;
    *tokenizer = generator->files.tokenizer;
    return *tokenizer ? TN_OK : text_fail(err, reason->code, "%s", reason->message);
}

void tn_generator_forget(tn_generator *generator) {
    generator->cached.size = 0;
    generator->is_under_way = false;
}

static size_t cached_count(const tn_generator *generator) {
    return generator->cached.size / sizeof(int32_t);
}

/* Runs tokens after those in the cache, a batch at a time. */
static tn_status extend(tn_generator *generator, const int32_t *tokens, size_t count,
                        float *all_logits, tn_error *err) {
    text_decoder *decoder = &generator->decoder;
    for (size_t done = 0, size; done < count; done += size) {
        size = count - done < decoder->batch ? count - done : decoder->batch;
        const size_t wanted = all_logits ? size : 1;
        const float *logits;
        TRY(text_decoder_run(decoder, tokens + done, size, cached_count(generator), wanted, &logits,
                             err));
        TRY(text_append(&generator->cached, tokens + done, size * sizeof *tokens, err));
        if (all_logits)
            memcpy(all_logits + done * decoder->vocabulary, logits,
                   size * decoder->vocabulary * sizeof *logits);
        generator->logits = logits + (wanted - 1) * decoder->vocabulary;
    }
    return TN_OK;
}

static tn_status step(tn_generator *generator, int32_t token, tn_error *err) {
    if (text_decoder_expect(&generator->decoder, cached_count(generator) + 1))
        return extend(generator, &token, 1, NULL, err);
    text_buffer all = generator->cached;
    generator->cached = (text_buffer){0};
    tn_status status = text_append(&all, &token, sizeof token, err);
    if (status == TN_OK)
        status = extend(generator, (const int32_t *)all.data, all.size / sizeof token, NULL, err);
    free(all.data);
    return status;
}

static tn_status check_prompt(const text_decoder *decoder, const int32_t *prompt, size_t count,
                              tn_error *err) {
    if (!count || !prompt)
        return text_fail(err, TN_ERROR_ARGUMENT, "the prompt is empty");
    if (count > decoder->context)
        return text_fail(err, TN_ERROR_ARGUMENT,
                         "the prompt has %zu tokens, and the context holds only %zu", count,
                         decoder->context);
    for (size_t i = 0; i < count; i++)
        if (prompt[i] < 0 || (size_t)prompt[i] >= decoder->vocabulary)
            return text_fail(err, TN_ERROR_ARGUMENT, "token %d is outside the vocabulary of %zu",
                             (int)prompt[i], decoder->vocabulary);
    return TN_OK;
}

tn_status tn_generator_start(tn_generator *generator, const int32_t *prompt, size_t count,
                             const tn_generate_options *options, float *logits, tn_error *err) {
    tn_generate_options chosen;
    const tn_tokenizer *tokenizer;
    generator->is_under_way = false;
    TRY(text_read_options(&chosen, sizeof chosen, options, err));
    TRY(check_prompt(&generator->decoder, prompt, count, err));
    if (chosen.stop_count)
        TRY(text_context(err, tn_generator_tokenizer(generator, &tokenizer, err), "stop texts"));
    TRY(text_sampler_start(&generator->sampler, &chosen, prompt, count, err));
    TRY(text_stream_start(&generator->stream, chosen.stops, chosen.stop_count, err));

    if (!text_decoder_expect(&generator->decoder, count))
        tn_generator_forget(generator);

    /* The last token always runs, for its logits. */
    size_t reused = 0;
    while (!logits && reused < count - 1 && reused < cached_count(generator) &&
           prompt[reused] == ((const int32_t *)generator->cached.data)[reused])
        reused++;
    generator->cached.size = reused * sizeof *prompt;
    TRY(extend(generator, prompt + reused, count - reused, logits, err));
    generator->piece = (tn_piece){.reused = reused};
    generator->generated = 0;
    generator->is_under_way = true;
    return TN_OK;
}

static tn_finish finish_after(const tn_generator *generator, int32_t token) {
    const tn_generate_options *options = &generator->sampler.options;
    if (!options->ignore_end && text_is_end_token(&generator->files, token))
        return TN_FINISH_END_TOKEN;
    if (generator->generated == options->max_tokens)
        return TN_FINISH_MAX_TOKENS;
    return cached_count(generator) == generator->decoder.context ? TN_FINISH_CONTEXT
                                                                 : TN_FINISH_NONE;
}

tn_status tn_generator_next(tn_generator *generator, const tn_piece **piece, tn_error *err) {
    tn_piece *next = &generator->piece;
    text_stream *stream = &generator->stream;
    *piece = NULL;
    if (!generator->is_under_way)
        return text_fail(err, TN_ERROR_ARGUMENT, "no generation is under way; start one first");
    generator->is_under_way = false;
    if (!generator->logits)
        TRY(step(generator, next->token, err));
    TRY(text_sampler_choose(&generator->sampler, generator->logits, &next->token, err));
    generator->logits = NULL;
    generator->generated++;
    next->finish = finish_after(generator, next->token);
    if (next->finish == TN_FINISH_END_TOKEN)
        next->token = TEXT_NO_TOKEN;

    bool stopped;
    if (generator->files.tokenizer)
        TRY(text_decode_token(generator->files.tokenizer, next->token, &stream->bytes, err));
    TRY(text_stream_advance(stream, next->finish != TN_FINISH_NONE, &stopped, err));
    next->finish = stopped ? TN_FINISH_STOP_TEXT : next->finish;
    next->text = stream->piece.data;
    next->text_size = stream->piece.size;
    generator->is_under_way = next->finish == TN_FINISH_NONE;
    *piece = next;
    return TN_OK;
}
