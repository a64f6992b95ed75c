# Hold out a test set, tune on the rest, score the winner, and gate on its score.
DATA ?= ../../sample_data/breast_cancer.csv
TARGET ?= diagnosis
POSITIVE ?= malignant
MINIMUM ?= 0.95
OUT ?= out

.PHONY: all
all: $(OUT)/metrics.json $(OUT)/passed-$(MINIMUM)

# evalkit writes a command's files together, so one of them can stand for all.
$(OUT)/parts/train.csv: $(DATA)
	evalkit split $< --target $(TARGET) --test-size 0.25 --out-dir $(@D)

$(OUT)/predictions.csv: $(OUT)/parts/train.csv
	evalkit search $< --target $(TARGET) --positive $(POSITIVE) -k 5 -m log_loss --epochs 20 \
		--space lr=0.001,0.003,0.01 --space hidden=16,64 \
		--test $(OUT)/parts/test.csv --predictions $@ --json $(OUT)/search.json

$(OUT)/metrics.json: $(OUT)/predictions.csv
	evalkit metrics $< --ci --json $@ --plot $(OUT)/metrics.png

# A failed gate still writes its reports, so a report as the target would look up to date the next time.
# The target is a stamp that only a pass leaves. Its name holds the bound, so a new bound is checked afresh.
$(OUT)/passed-$(MINIMUM): $(OUT)/predictions.csv
	evalkit metrics $< --quiet --require 'roc_auc.low>=$(MINIMUM)' --json $(OUT)/gate.json --junit $(OUT)/gate.xml
	touch $@
