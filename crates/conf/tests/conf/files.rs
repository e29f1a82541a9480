use heddle_conf::keys::addresses::{RM_ADDRESS, RM_HA_ENABLED, RM_HOSTNAME, RM_HOSTNAME_BY_ID};
use heddle_conf::keys::core::DEFAULT_FS;
use heddle_conf::{Configuration, Daemon};

use crate::Site;

fn error_in(content: impl AsRef<[u8]>) -> String {
    Site::new().file("yarn-site.xml", content).error()
}

#[test]
fn a_broken_file_is_named_with_its_line() {
    for (content, start) in [
        (
            &b"<configuration>\n<property>\n</configuration>"[..],
            "yarn-site.xml:3: ill-formed XML: expected `</property>`",
        ),
        (b"<configuration>\r\n\r\n<property>", "yarn-site.xml:3: <property> is never closed"),
        (b"<configuration>\n<value>&nbsp;</value>", "yarn-site.xml:2: unknown entity &nbsp;"),
        (b"<configuration>\n<value>a & b</value>", "yarn-site.xml:2: a lone & must be written &amp;"),
        (b"<configuration/>\n<property/>", "yarn-site.xml:2: an element follows the end"),
        (b"<configuration/>\n\n oops", "yarn-site.xml:3: text stands outside"),
        (b"\n<?xml version='1.0'?><configuration/>", "yarn-site.xml:2: <?xml ...?> must be the very start"),
        (b"<configuration>\n<!-- \xD6\xD0 -->", "yarn-site.xml:2: this line is not valid UTF-8"),
        (
            b"<configuration>\n<include href='no.xml'/>",
            "yarn-site.xml:2: the included file \"no.xml\" is missing",
        ),
        (b"<configuration>\n<include href='http://127.0.0.1/a'/>", "yarn-site.xml:2: cannot include"),
        (b"", "yarn-site.xml:1: the file is empty"),
    ] {
        let error = error_in(content);
        assert!(error.starts_with(start), "{error}");
    }
}

#[test]
fn no_truncation_or_changed_byte_panics() {
    let whole = "<?xml version='1.0'?><!DOCTYPE c [<!ENTITY e 'é'>]><configuration><include href='no'><fallback>\
                 <property name='a' value='&e;'/></fallback></include><!-- c --><property><name>é</name>\
                 <value><![CDATA[${a}]]>&#65;&e;</value></property></configuration>";
    let mut site = Site::new().file("core-site.xml", whole);
    assert_eq!(site.load().lookup("é").unwrap().unwrap(), "éAé");
    for position in 0..whole.len() {
        site = site.file("core-site.xml", &whole.as_bytes()[..position]);
        assert!(site.error().starts_with("core-site.xml:1: "));
        let mut changed = whole.as_bytes().to_vec();
        changed[position] = b"<>&'/\xC3"[position % 6];
        site = site.file("core-site.xml", changed);
        if let Err(error) = site.load_in(None, &[]) {
            assert!(site.show(error).starts_with("core-site.xml:1: "));
        }
    }
}

#[test]
fn an_included_file_is_named_itself() {
    let site = Site::new().file("core-site.xml", "<configuration><include href='a.xml'/></configuration>");
    let site = site.xml("a.xml", &[("other", "1"), ("yarn.resourcemanager.ha.id", "a")]);
    assert_eq!(site.show(site.load().origin("yarn.resourcemanager.ha.id").unwrap()), "a.xml:3");
    let site = site.file("a.xml", "<configuration>\n<include href='./core-site.xml'/></configuration>");
    assert_eq!(site.error(), "a.xml:2: including \"./core-site.xml\" here makes it include itself");
}

#[test]
fn expansion_is_bounded() {
    let entities: String =
        (1..20).map(|n| format!("<!ENTITY e{n} '{}'>", format!("&e{};", n - 1).repeat(10))).collect();
    let doctype = format!("<!DOCTYPE c [<!ENTITY e0 '{}'>{entities}]>", "x".repeat(100_000));
    let error = error_in(format!("{doctype}<configuration><value>&e19;</value></configuration>"));
    assert!(error.ends_with("exceed 64 MiB"), "{error}");
    let error = error_in(format!("{doctype}<configuration><property value='&e19;'/></configuration>"));
    assert!(error.contains("expan"), "{error}");
    let site = (0..40)
        .fold(Site::new(), |site, n| site.file(&format!("{n}"), format!("<include href='{}'/>", n + 1)));
    assert!(site.file("core-site.xml", "<include href='0'/>").error().ends_with("nest more than 32 deep"));
    assert!(error_in("<a>".repeat(1_000)).ends_with("elements nest more than 256 deep"));
    let names = ["<name>".repeat(200), "x".repeat(400_000), "</name>".repeat(200)].concat();
    assert!(error_in(names).ends_with("names and values exceed 64 MiB"));
}

#[test]
fn a_missing_folder_is_an_error_and_missing_files_are_not() {
    let site = Site::new();
    assert_eq!(site.load().get(&DEFAULT_FS).unwrap(), "file:///");
    let error = Configuration::load(site.0.path().join("absent")).unwrap_err();
    assert!(site.show(error).starts_with("cannot read absent: No such file"));
}

#[test]
fn a_bad_value_is_named_with_key_file_and_line() {
    let site =
        Site::new().xml("yarn-site.xml", &[("port", "x"), ("yarn.resourcemanager.address", "rm:${port}")]);
    assert_eq!(
        site.show(site.load().get(&RM_ADDRESS).unwrap_err()),
        "yarn-site.xml:3: yarn.resourcemanager.address = \"rm:x\": expected HOST:PORT, with a port from 0 to 65535"
    );
}

#[test]
fn a_bad_default_blames_the_key_that_it_is_made_of() {
    let site = Site::new().xml("yarn-site.xml", &[("yarn.resourcemanager.hostname", "rm:8032")]);
    let error = site.show(site.load().get(&RM_ADDRESS).unwrap_err());
    assert!(error.ends_with("(from yarn.resourcemanager.hostname, yarn-site.xml:2)"), "{error}");
}

#[test]
fn a_bad_boolean_means_the_default() {
    assert!(!Configuration::from_pairs([(RM_HA_ENABLED.name(), "yes")]).get(&RM_HA_ENABLED).unwrap());
    assert!(Configuration::from_pairs([(RM_HA_ENABLED.name(), " TRUE ")]).get(&RM_HA_ENABLED).unwrap());
}

#[test]
fn reloading_reads_the_files_and_keeps_overrides() {
    let site = Site::new().xml("core-site.xml", &[("a", "1"), ("b", "1")]);
    let shared = site.load();
    let mut conf = shared.clone();
    conf.set("b", "set");
    let _site = site.xml("core-site.xml", &[("a", "2"), ("b", "2")]);
    let fresh = conf.reload().unwrap();
    assert_eq!([fresh.raw("a"), fresh.raw("b"), shared.raw("b")], [Some("2"), Some("set"), Some("1")]);
}

#[test]
fn what_is_set_is_listed_in_its_place_and_a_later_file_beats_it() {
    let site = Site::new().xml("core-site.xml", &[("z.a", "site"), ("z.c", "site"), ("z.e", "site")]);
    let site = site.xml("job.xml", &[("z.b", "job")]);
    let listed = |conf: &Configuration| {
        Vec::from_iter(conf.with_prefix("z.").map(|(name, value)| format!("{name}={value}"))).join(" ")
    };
    let mut conf = site.load();
    conf.set("z.b", "set").set("z.c", "set").set("zz", "set");
    assert_eq!(listed(&conf), "z.a=site z.b=set z.c=set z.e=site");
    let conf = conf.with_file(&site.0.path().join("job.xml")).unwrap();
    assert_eq!(listed(&conf), "z.a=site z.b=job z.c=set z.e=site");
}

#[test]
fn each_program_has_its_own_order_of_files() {
    let site = Site::new().xml("core-site.xml", &[(RM_HOSTNAME.name(), "rm")]);
    let is_set = |daemon| site.load_in(daemon, &[]).unwrap().is_set(&RM_HOSTNAME);
    assert_eq!(
        [Some(Daemon::ResourceManager), Some(Daemon::NodeManager), None].map(is_set),
        [true, false, false]
    );
}

#[test]
fn a_family_lists_its_members() {
    let conf = Configuration::from_pairs(["b", "a.{}"].map(|id| (RM_HOSTNAME_BY_ID.of(id).to_string(), id)));
    assert_eq!(conf.members(&RM_HOSTNAME_BY_ID), ["a.{}", "b"]);
    assert_eq!(conf.get(&RM_HOSTNAME_BY_ID.of("b")).unwrap().as_deref(), Some("b"));
    assert_eq!(conf.get(&RM_HOSTNAME_BY_ID.of("c")).unwrap(), None);
}

#[test]
fn written_xml_reads_back() {
    let pairs = [
        ("<\u{1}k>", "</value>&amp;"),
        ("blank", " "),
        ("empty", ""),
        ("lines", "a\r\nb\tc"),
        ("v", "${blank}"),
    ];
    let conf = Site::new().file("core-site.xml", Configuration::from_pairs(pairs).to_xml()).load();
    for (name, value) in pairs {
        assert_eq!(conf.raw(name), Some(value));
    }
}
