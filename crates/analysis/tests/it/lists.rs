use policy::{Entry, engine::Members};
use std::io::Write;
use tidegate_analysis::lists::{Import, read};

fn import(file: impl AsRef<[u8]>) -> Result<Import, String> {
    read(file.as_ref().to_vec().into()).map_err(|error| error.to_string())
}

#[track_caller]
fn assert_holds(file: impl AsRef<[u8]>, entries: &str) {
    let entries: Vec<Entry> = entries.split(' ').map(|entry| entry.parse().unwrap()).collect();
    let Import { members, contents } = import(&file).unwrap();
    let text = String::from_utf8_lossy(file.as_ref());
    assert_eq!(members, Members::new(&entries), "{text}");
    assert_eq!((contents.entries, contents.skipped), (entries.len() as u64, 0), "{text}: {contents:?}");
}

#[test]
fn each_feed_is_read_as_it_is_published() {
    let tor = "ExitNode 0011BD2485AD45D984EC4159C88FC066E5E3300E\nPublished 2027-01-01 09:00:00\n\
               LastStatus 2027-01-01 10:00:00\nExitAddress 198.51.100.1 2027-01-01 10:11:12\n\
               ExitAddress 198.51.100.9 2027-01-01 10:11:13\nExitNode 0111BA9B604669E636FFD5B503F382A4B7AD6E80\n";
    assert_holds(tor, "198.51.100.1 198.51.100.9");
    let both = "192.0.2.0/24 2001:db8::/32";
    for feed in [
        "#\n# Source: \"see 203.0.113.1, and,\"more\n#\n192.0.2.0/24\n2001:db8::/32\n",
        "; Spamhaus DROP List\n; Expires: Sat, 02 Jan 2027\n192.0.2.0/24 ; SBL1\n; 203.0.113.0/24 ; SBL3\n2001:db8::/32 ; SBL2\n",
        "{\"cidr\":\"192.0.2.0/24\",\"sblid\":\"SBL1\"}\n{\"cidr\":\"2001:db8::/32\"}\n{\"type\":\"metadata\",\"records\":2}\n",
        r#"{"syncToken": "1", "prefixes": [{"ip_prefix": "192.0.2.0/24", "service": "AMAZON"},
            {"ip_prefix": "192.0.2.0/24", "service": "EC2"}], "ipv6_prefixes": [{"ipv6_prefix": "2001:db8::/32"}]}"#,
        r#"{"creationTime": "2027-01-01T10:00:00.1", "prefixes": [{"ipv4Prefix": "192.0.2.0/24"}, {"ipv6Prefix": "2001:db8::/32"}]}"#,
        r#"{"result": {"ipv4_cidrs": ["192.0.2.0/24"], "ipv6_cidrs": ["2001:db8::/32"], "reporter": "203.0.113.1"}}"#,
        "192.0.2.0/24\n2001:db8::/32",
        "192.0.2.0/24\t7\n2001:db8::/32 # was 203.0.113.1, 203.0.113.2\n",
    ] {
        assert_holds(feed, both);
    }
}

#[test]
fn a_table_is_read_however_a_spreadsheet_saved_it() {
    let plain = "192.0.2.5,192.0.2.9,Café\n198.51.100.0,198.51.100.255,Shop\n";
    let utf16: Vec<u8> =
        format!("\u{feff}{}", plain.replace(',', "\t")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(plain.as_bytes()).unwrap();
    let latin1 = plain.chars().map(|c| c as u8).collect();
    let texts = [
        plain,
        "\u{feff}sep=;\r\nOur list;;\r\n;;\r\nName;Start IP;End IP\r\n\"a; b\";192.0.2.5;192.0.2.9\r\nc; 198.51.100.0\u{a0};198.51.100.255\r\n",
        "lastIP,note,firstIP\r192.0.2.9,\"two\nlines\",192.0.2.5\r198.51.100.255,near 203.0.113.1,198.51.100.0\r",
        ";=\"192.0.2.5\";=\"192.0.2.9\"\n;'198.51.100.0;'198.51.100.255\n",
        "192.0.2.5 - 192.0.2.9\n198.51.100.0 255.255.255.0\n",
        "address,prefix length\n192.0.2.5–192.0.2.9,\n198.51.100.0,24\n",
    ];
    for file in texts.map(Vec::from).into_iter().chain([utf16, latin1, gzip.finish().unwrap()]) {
        assert_holds(file, "192.0.2.5-192.0.2.9 198.51.100.0/24");
    }
    assert_holds("192.0.2.1, 192.0.2.7, 192.0.2.9:443\nuser:42", "192.0.2.1 192.0.2.7 192.0.2.9 user:42");
}

#[test]
fn only_a_title_that_means_it_makes_a_network_or_a_range() {
    assert_holds("IP,Session length,Key bits\n192.0.2.1,12,24\n", "192.0.2.1");
    assert_holds("Network,Subnet mask bits\n192.0.2.0,24\n", "192.0.2.0/24");
    for heading in ["ip_range_start,ip_range_end", "IPv4 from,IPv4 to", "Start-IP-Adresse,End-IP-Adresse", "IP,last"] {
        assert_holds(format!("{heading}\n192.0.2.1,192.0.2.9\n"), "192.0.2.1-192.0.2.9");
    }
}

/// Reading the title again for each row would take hours.
#[test]
fn a_long_title_is_read_once() {
    let rows = "192.0.2.1\n".repeat(20_000);
    assert_holds(format!("{}\n{rows}", "length ".repeat(100_000)), "192.0.2.1");
}

#[test]
fn a_row_that_would_fill_the_memory_is_refused() {
    for row in [",".repeat(5 << 20), format!("\"\n{}\",", "x".repeat(1 << 20)).repeat(5)] {
        assert!(import(format!("192.0.2.1,{row}")).unwrap_err().contains("a row is longer than 4 MiB"));
    }
}

#[test]
fn what_is_unclear_or_no_list_is_refused_with_its_cause() {
    for (file, cause) in [
        ("", "holds no address"),
        ("# nothing today\n", "holds no address"),
        ("<html>Your address is\n192.0.2.1\n</html>", "web page"),
        ("PK\x03\x04\0\0", "save a workbook as CSV"),
        ("{\"prefixes\": [{\"ip_prefix\": \"192.0.2.0/24\"}, ", "cut short"),
        ("192.0.2.1\nRate limit exceeded.\nTry again later.\n", "most of it is not understood"),
        ("client,server\n192.0.2.1,192.0.2.200\n", "at line 2, both `client` and `server`"),
        ("192.0.2.1,192.0.2.9\n\n192.0.2.9,192.0.2.1\n", "at line 3, 192.0.2.9 to 192.0.2.1 is not a range"),
        ("IP,Last login IP\n192.0.2.1,203.0.113.1\n", "both `IP` and `Last login IP`"),
        ("signup_ip,last_ip\n192.0.2.1,203.0.113.1\n", "both `signup_ip` and `last_ip`"),
        ("192.0.2.1, 203.0.113.1\n", "far apart"),
        ("192.0.2.1,192.0.2.2,192.0.2.3\n192.0.2.4,192.0.2.90\n", "unclear which addresses are ranges"),
        ("192.0.2.1,\"unclosed\n192.0.2.2,b\n", "quoted cell"),
    ] {
        let error = import(file).unwrap_err();
        assert!(error.contains(cause), "{file}: {error}");
    }
}

#[test]
fn lines_that_are_left_out_are_named() {
    let good: String = (1..=5).map(|nth| format!("192.0.2.{nth}\n")).collect();
    let file = format!(
        "192.0.2.300\n{good}\n0.0.0.0/0\n198.51.100.0/2\n::/0\n192.0.2.7,192.0.2.999\n10.0.0.0/8\n224.0.0.0/3\n"
    );
    let contents = import(file).unwrap().contents;
    assert_eq!((contents.entries, contents.private, contents.skipped), (7, 1, 5));
    assert_eq!(contents.ipv4_addresses, 5 + (1 << 24) + (1 << 29));
    assert_eq!(contents.first_skipped[0], "line 1: `192.0.2.300` is not an address, network or range");
    assert!(contents.first_skipped[1].starts_with("line 8: `0.0.0.0/0` covers much of the internet"));

    // A spreadsheet has taken an address for a number.
    let contents = import("192.0.2.1;192.0.2.4\n198.151.100.100;1,98151E+11\n").unwrap().contents;
    assert_eq!((contents.ipv4_addresses, contents.skipped), (4, 1));
}
