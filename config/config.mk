# What the files of this folder add to the binary.

$(BUILD)/obj/host/cli/new.o: $(wildcard config/template/*)
