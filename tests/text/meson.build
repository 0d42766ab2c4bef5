if has_tokenizers
  sources = files('../cli/tool.c', 'commands.c', 'damage.c')
  links = [libtenon_text]
endif
