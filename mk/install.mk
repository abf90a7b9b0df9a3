# make install, uninstall and deb.

PREFIX ?= /usr/local
SYSCONFDIR ?= $(if $(filter /usr /usr/local,$(PREFIX:/=)),/etc,$(PREFIX)/etc)
STRIP ?= strip
DEB_MAINTAINER ?= The gpuenhd contributors <root@localhost>

STAGED := $(BUILD)/install
MAN_PAGES := $(patsubst docs/man/%.in,%,$(wildcard docs/man/*.in))
DOCDIR = $(PREFIX)/share/doc/gpuenhd

# Each entry is SOURCE:TARGET.
in_folder = $(foreach file,$(1),$(file):$(2)/$(notdir $(file)))
INSTALLED_PROGRAMS = $(call in_folder,$(THIN_PROGRAMS),$(PREFIX)/bin)
INSTALLED_LIBRARIES = $(call in_folder,$(SHARED_LIB),$(PREFIX)/lib) \
	$(call in_folder,$(PRIVATE_LIB),$(PREFIX)/lib/gpuenhd)
INSTALLED_DATA = \
	include/gpuenh.h:$(PREFIX)/include/gpuenh.h \
	$(STAGED)/gpuenh.pc:$(PREFIX)/lib/pkgconfig/gpuenh.pc \
	$(STAGED)/gpuenhd.service:$(PREFIX)/lib/systemd/system/gpuenhd.service \
	systemd/gpuenhd.sysusers:$(PREFIX)/lib/sysusers.d/gpuenhd.conf \
	systemd/gpuenhd.tmpfiles:$(PREFIX)/lib/tmpfiles.d/gpuenhd.conf \
	$(foreach name,gpuenh gpuenhd,\
		packaging/gpuenh.bash:$(PREFIX)/share/bash-completion/completions/$(name)) \
	$(foreach page,$(MAN_PAGES),\
		$(STAGED)/$(page):$(PREFIX)/share/man/man$(subst .,,$(suffix $(page)))/$(page)) \
	$(call in_folder,LICENSE $(wildcard README.md CHANGELOG.md),$(DOCDIR)) \
	$(foreach file,$(wildcard docs/*.md docs/images/*),$(file):$(DOCDIR)/$(file)) \
	$(call in_folder,$(wildcard config/examples/*.ini),$(DOCDIR)/examples)
# An administrator's changes to these survive both install and uninstall.
INSTALLED_SETTINGS = $(STAGED)/gpuenhd.ini:$(SYSCONFDIR)/gpuenhd/gpuenhd.ini \
	systemd/gpuenhd.logrotate:$(SYSCONFDIR)/logrotate.d/gpuenhd \
	$(call in_folder,$(wildcard kernels/examples/*.kernel kernels/examples/*.glsl),$(SYSCONFDIR)/gpuenhd/kernels)

# Runs a command for each entry, with $$from and $$to set.
for_each = for entry in $(1); do from=$${entry%%:*} to="$(DESTDIR)$${entry\#*:}"; $(2) || exit; done

$(addprefix $(STAGED)/,$(MAN_PAGES)): $(STAGED)/%: docs/man/%.in packaging/manpage.sh $(PROGRAMS)
	@mkdir -p $(@D)
	@packaging/manpage.sh $< $(BUILD)/bin >$@

$(STAGED)/gpuenhd.service: systemd/gpuenhd.service FORCE
	@mkdir -p $(@D) && rm -f $@
	@sed 's,/usr/bin/gpuenhd,$(PREFIX)/bin/gpuenhd,; s,/etc/gpuenhd,$(SYSCONFDIR)/gpuenhd,' $< >$@

# Outside /etc, the kernels are found only if the file names their folder.
$(STAGED)/gpuenhd.ini: systemd/gpuenhd.ini FORCE
	@mkdir -p $(@D) && rm -f $@
	@sed '$(if $(filter-out /etc,$(SYSCONFDIR)),s|^;\(kernel_dir = \)/etc|\1$(SYSCONFDIR)|)' $< >$@

# The loader searches only the system's folders by itself.
$(STAGED)/gpuenh.pc: RPATH = $(if $(filter /usr /usr/local,$(PREFIX:/=)),,-Xlinker -rpath=$${libdir} )
$(STAGED)/gpuenh.pc: packaging/gpuenh.pc.in $(PROGRAMS) FORCE
	@mkdir -p $(@D) && rm -f $@
	@sed -e 's,@PREFIX@,$(PREFIX),; s,@RPATH@,$(RPATH),' \
		-e "s,@VERSION@,$$($(BUILD)/bin/gpuenhd --version | cut -d ' ' -f 2)," $< >$@

LDCONFIG = $(if $(DESTDIR)$(filter-out /usr /usr/local,$(PREFIX:/=)),:,[ ! -w /etc ] || ldconfig)
STRIPPED = install -D -s --strip-program=$(STRIP)

.PHONY: install uninstall deb
install: all $(addprefix $(STAGED)/,$(MAN_PAGES) gpuenhd.service gpuenhd.ini gpuenh.pc)
	@$(call for_each,$(INSTALLED_LIBRARIES),$(STRIPPED) -m 644 $$from "$$to")
	@ln -sf $(SONAME) "$(DESTDIR)$(PREFIX)/lib/libgpuenh.so" && { $(LDCONFIG); }
	@$(call for_each,$(INSTALLED_PROGRAMS),$(STRIPPED) $$from "$$to")
	@$(call for_each,$(INSTALLED_DATA),install -D -m 644 $$from "$$to")
	@$(call for_each,$(INSTALLED_SETTINGS),[ -e "$$to" ] || install -D -m 644 $$from "$$to")
	@$(if $(DESTDIR)$(filter-out /etc,$(SYSCONFDIR)),:,echo 'To start the service:' \
		'systemd-sysusers && systemd-tmpfiles --create gpuenhd.conf && systemctl enable --now gpuenhd')

uninstall: $(STAGED)/gpuenhd.ini
	@$(call for_each,$(INSTALLED_PROGRAMS) $(INSTALLED_LIBRARIES) $(INSTALLED_DATA),rm -f "$$to")
	@rm -f "$(DESTDIR)$(PREFIX)/lib/libgpuenh.so" && { $(LDCONFIG); }
	@$(call for_each,$(INSTALLED_SETTINGS),! cmp -s $$from "$$to" || rm "$$to")
	@for folder in $(addprefix $(DOCDIR)/,docs/images docs examples) $(DOCDIR) $(PREFIX)/lib/gpuenhd \
		$(SYSCONFDIR)/gpuenhd/kernels $(SYSCONFDIR)/gpuenhd; do \
		rmdir "$(DESTDIR)$$folder" 2>/dev/null || :; done

DEB_FOLDER ?= $(BUILD)
deb:
	@$(call install_packages,build deb)
	@rm -rf $(DEB_FOLDER)/deb
	@$(MAKE) $(AGAIN) -s install PREFIX=/usr SYSCONFDIR=/etc DESTDIR=$(abspath $(DEB_FOLDER))/deb
	@packaging/deb.sh $(DEB_FOLDER)/deb $(DEB_FOLDER) '$(DEB_MAINTAINER)'
	@rm -rf $(DEB_FOLDER)/deb
