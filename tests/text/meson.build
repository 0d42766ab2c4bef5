if has_tokenizers
  sources = files('../cli/tool.c', 'commands.c', 'damage.c', 'single_use.c')
  links = [libtenon_text]
endif
