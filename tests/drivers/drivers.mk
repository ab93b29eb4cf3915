# The stock Python, Node and Java drivers, at pinned versions, installed under build/drivers.

build/drivers/node/ready: tests/drivers/node/package.json
	@echo "Installing the Node driver into $(@D)"
	@mkdir -p $(@D) && cp $< $(@D)
	@npm install --prefix $(@D) --silent --ignore-scripts --no-audit --no-fund
	@touch $@

build/drivers/java/ready: tests/drivers/java/pom.xml
	@echo "Installing the Java driver into $(@D)"
	@rm -rf $(@D)
	@mvn -q -B -f $< dependency:copy-dependencies -DoutputDirectory=$(abspath $(@D))
	@touch $@

.PHONY: test-drivers
test-drivers: ## Run the stock Python, Node and Java drivers across a restart
	@tests/packages build test java node
	@$(MAKE) --no-print-directory -j$(JOBS) all $(VENV_READY) build/drivers/node/ready build/drivers/java/ready
	@$(PYTHON) -m pytest -c tests/pytest.ini -q tests/drivers/test_drivers.py
