SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE public.keys (
    id bigint NOT NULL,
    tenant_id bigint NOT NULL,
    name text NOT NULL,
    role text NOT NULL,
    prefix text NOT NULL,
    hash bytea NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    created_by text NOT NULL,
    expires_at timestamp with time zone,
    last_used_at timestamp with time zone,
    revoked_at timestamp with time zone,
    CONSTRAINT keys_role_check CHECK ((role = ANY (ARRAY['admin'::text, 'editor'::text, 'support'::text, 'viewer'::text, 'check'::text])))
);
CREATE FUNCTION public.expires_soon(public.keys) RETURNS boolean
    LANGUAGE sql STABLE
    AS $_$SELECT $1.revoked_at IS NULL AND coalesce($1.expires_at BETWEEN now() AND now() + interval '14 days', false)$_$;
CREATE FUNCTION public.is_live(public.keys) RETURNS boolean
    LANGUAGE sql STABLE
    AS $_$SELECT $1.revoked_at IS NULL AND coalesce($1.expires_at > now(), true)$_$;
CREATE FUNCTION public.is_within(caller text, subject text) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    AS $$SELECT CASE WHEN caller = '' OR caller LIKE 'user:%' OR subject LIKE 'user:%' THEN caller = subject
             ELSE caller::inet <<= subject::inet END$$;
CREATE FUNCTION public.refuse_change() RETURNS trigger
    LANGUAGE plpgsql
    AS $$BEGIN RAISE EXCEPTION 'rows of % never change', TG_TABLE_NAME; END$$;
CREATE TABLE public._sqlx_migrations (
    version bigint NOT NULL,
    description text NOT NULL,
    installed_on timestamp with time zone DEFAULT now() NOT NULL,
    success boolean NOT NULL,
    checksum bytea NOT NULL,
    execution_time bigint NOT NULL
);
CREATE TABLE public.alert_events (
    id bigint NOT NULL,
    alert_id bigint NOT NULL,
    at timestamp with time zone NOT NULL,
    kind text NOT NULL,
    text text NOT NULL,
    actor text
);
ALTER TABLE public.alert_events ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.alert_events_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.alert_rounds (
    tenant_id bigint NOT NULL,
    at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE public.alerts (
    id bigint NOT NULL,
    tenant_id bigint NOT NULL,
    kind text NOT NULL,
    subject text NOT NULL COLLATE pg_catalog."C",
    state text GENERATED ALWAYS AS (
CASE
    WHEN (resolved_at IS NULL) THEN 'open'::text
    ELSE 'resolved'::text
END) STORED NOT NULL,
    title text NOT NULL,
    summary text NOT NULL,
    unit text,
    usual double precision,
    worst double precision,
    latest double precision,
    noted double precision,
    challenging boolean DEFAULT false NOT NULL,
    opened_at timestamp with time zone NOT NULL,
    raised_at timestamp with time zone NOT NULL,
    resolved_at timestamp with time zone,
    acknowledged_by text,
    accepted boolean DEFAULT false NOT NULL
);
ALTER TABLE public.alerts ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.alerts_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.audit (
    id bigint NOT NULL,
    at timestamp with time zone DEFAULT now() NOT NULL,
    tenant_id bigint,
    tenant text,
    actor text NOT NULL,
    action text NOT NULL,
    target text NOT NULL,
    summary text NOT NULL,
    subject_id bigint,
    before jsonb,
    after jsonb,
    request_id text
);
ALTER TABLE public.audit ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.audit_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.case_reports (
    id bigint NOT NULL,
    case_id bigint NOT NULL,
    decision bytea,
    refused_at timestamp with time zone,
    filed_by text,
    message text NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL
);
ALTER TABLE public.case_reports ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.case_reports_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.cases (
    id bigint NOT NULL,
    tenant_id bigint NOT NULL,
    subject_id bigint,
    rule text NOT NULL,
    state text DEFAULT 'open'::text NOT NULL,
    abusive boolean DEFAULT false NOT NULL,
    suspicion jsonb,
    tier text,
    refused_at_limit bigint,
    suggested_limit bigint,
    first_refused_at timestamp with time zone NOT NULL,
    last_refused_at timestamp with time zone NOT NULL,
    opened_at timestamp with time zone DEFAULT now() NOT NULL,
    closed_at timestamp with time zone,
    closed_by text,
    comment text,
    fix jsonb,
    samples bytea,
    CONSTRAINT cases_state_check CHECK ((state = ANY (ARRAY['open'::text, 'confirmed'::text, 'dismissed'::text])))
);
ALTER TABLE public.cases ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.cases_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.closeness (
    tenant_id bigint NOT NULL,
    day date NOT NULL,
    rule text NOT NULL COLLATE pg_catalog."C",
    tier text NOT NULL COLLATE pg_catalog."C",
    bin smallint NOT NULL,
    callers bigint NOT NULL
);
CREATE TABLE public.control_planes (
    id text NOT NULL,
    host text NOT NULL,
    release text NOT NULL,
    secrets text[] NOT NULL,
    started_at timestamp with time zone DEFAULT now() NOT NULL,
    seen_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE public.counts (
    grain integer NOT NULL,
    shape integer NOT NULL,
    tenant_id bigint NOT NULL,
    at timestamp with time zone NOT NULL,
    rule text NOT NULL COLLATE pg_catalog."C",
    layer text NOT NULL COLLATE pg_catalog."C",
    route text NOT NULL COLLATE pg_catalog."C",
    tier text NOT NULL COLLATE pg_catalog."C",
    allowed bigint NOT NULL,
    limited bigint NOT NULL,
    blocked bigint NOT NULL,
    challenged bigint NOT NULL,
    unavailable bigint NOT NULL,
    shadow_refused bigint NOT NULL,
    proxied bigint NOT NULL
);
CREATE TABLE public.deliveries (
    id bigint NOT NULL,
    webhook_id bigint NOT NULL,
    message_id text DEFAULT ('msg_'::text || replace((gen_random_uuid())::text, '-'::text, ''::text)) NOT NULL,
    event text NOT NULL,
    alert_id bigint,
    body text NOT NULL,
    state text DEFAULT 'pending'::text NOT NULL,
    attempts integer DEFAULT 0 NOT NULL,
    error text,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    last_attempt_at timestamp with time zone,
    next_attempt_at timestamp with time zone,
    CONSTRAINT deliveries_state_check CHECK ((state = ANY (ARRAY['pending'::text, 'delivered'::text, 'failed'::text])))
);
ALTER TABLE public.deliveries ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.deliveries_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.drafts (
    id bigint NOT NULL,
    tenant_id bigint NOT NULL,
    title text NOT NULL,
    policy jsonb NOT NULL,
    base_version bigint NOT NULL,
    revision bigint DEFAULT 1 NOT NULL,
    created_by text NOT NULL,
    updated_by text NOT NULL,
    updated_at timestamp with time zone DEFAULT now() NOT NULL
);
ALTER TABLE public.drafts ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.drafts_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.drops (
    tenant_id bigint NOT NULL,
    kind text NOT NULL,
    at timestamp with time zone NOT NULL,
    dropped bigint NOT NULL
);
CREATE TABLE public.imports (
    id bigint NOT NULL,
    tenant_id bigint NOT NULL,
    lines bigint[] NOT NULL,
    hashes bytea[] NOT NULL,
    covers jsonb NOT NULL,
    outcome jsonb NOT NULL
);
ALTER TABLE public.imports ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.imports_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.incidents (
    minute timestamp with time zone DEFAULT date_trunc('minute'::text, now()) NOT NULL,
    kind text NOT NULL,
    subject text NOT NULL,
    at timestamp with time zone DEFAULT now() NOT NULL,
    amount bigint NOT NULL,
    CONSTRAINT incidents_kind_check CHECK ((kind = ANY (ARRAY['emptied'::text, 'evicted'::text, 'replaced'::text, 'restored'::text])))
);
ALTER TABLE public.keys ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.keys_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.limiter_batches (
    limiter text NOT NULL,
    kind text NOT NULL,
    sequence bigint NOT NULL,
    totals jsonb NOT NULL,
    seen_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE public.links (
    id bigint NOT NULL,
    token_hash bytea NOT NULL,
    email text NOT NULL,
    tenant_id bigint,
    role text,
    user_id bigint,
    created_by text NOT NULL,
    expires_at timestamp with time zone NOT NULL,
    CONSTRAINT links_check CHECK ((((tenant_id IS NULL) = (role IS NULL)) AND ((tenant_id IS NULL) <> (user_id IS NULL))))
);
ALTER TABLE public.links ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.links_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.lists (
    id bigint NOT NULL,
    tenant_id bigint,
    name text NOT NULL COLLATE pg_catalog."C",
    description text,
    action text,
    source text,
    shared_id bigint,
    left_at timestamp with time zone,
    data bytea,
    hash text,
    contents jsonb,
    imported_at timestamp with time zone,
    imported_by text,
    imported_from text,
    checked_at timestamp with time zone,
    next_check_at timestamp with time zone,
    error text
);
ALTER TABLE ONLY public.lists ALTER COLUMN data SET STORAGE EXTERNAL;
CREATE VIEW public.list_status AS
 SELECT own.id,
    own.tenant_id,
    own.name,
    own.source,
        CASE
            WHEN (own.shared_id IS NOT NULL) THEN held.name
            ELSE NULL::text
        END AS shared,
    held.description,
    held.hash,
    held.contents,
    held.imported_at,
    held.imported_from,
    held.checked_at,
    held.next_check_at,
    held.error,
        CASE
            WHEN (own.shared_id IS NULL) THEN own.imported_by
            ELSE NULL::text
        END AS imported_by
   FROM (public.lists own
     JOIN public.lists held ON ((held.id = COALESCE(own.shared_id, own.id))))
  WHERE (own.left_at IS NULL);
ALTER TABLE public.lists ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.lists_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE VIEW public.live_control_planes AS
 SELECT control_planes.id,
    control_planes.host,
    control_planes.release,
    control_planes.secrets,
    control_planes.started_at,
    control_planes.seen_at
   FROM public.control_planes
  WHERE (control_planes.seen_at > (now() - '00:00:04'::interval));
CREATE TABLE public.live_minutes (
    tenant_id bigint NOT NULL,
    hour timestamp with time zone NOT NULL,
    minutes bigint NOT NULL
);
CREATE TABLE public.login_challenges (
    tenant_id bigint NOT NULL,
    login text NOT NULL COLLATE pg_catalog."C",
    cause text NOT NULL,
    since timestamp with time zone DEFAULT now() NOT NULL,
    started_by text NOT NULL,
    expires_at timestamp with time zone,
    CONSTRAINT login_challenges_cause_check CHECK ((cause = ANY (ARRAY['spike'::text, 'manual'::text])))
);
CREATE TABLE public.login_counts (
    tenant_id bigint NOT NULL,
    login text NOT NULL COLLATE pg_catalog."C",
    grain integer NOT NULL,
    at timestamp with time zone NOT NULL,
    attempts bigint NOT NULL,
    challenged bigint NOT NULL,
    solved bigint NOT NULL,
    locked bigint NOT NULL,
    blocked bigint NOT NULL,
    failures bigint NOT NULL,
    successes bigint NOT NULL
);
CREATE TABLE public.members (
    tenant_id bigint NOT NULL,
    user_id bigint NOT NULL,
    role text NOT NULL,
    joined_at timestamp with time zone DEFAULT now() NOT NULL,
    CONSTRAINT members_role_check CHECK ((role = ANY (ARRAY['admin'::text, 'editor'::text, 'support'::text, 'viewer'::text])))
);
CREATE TABLE public.new_counts (
    tenant_id bigint NOT NULL,
    at timestamp with time zone NOT NULL,
    rule text NOT NULL COLLATE pg_catalog."C",
    layer text NOT NULL COLLATE pg_catalog."C",
    route text NOT NULL COLLATE pg_catalog."C",
    tier text NOT NULL COLLATE pg_catalog."C",
    allowed bigint NOT NULL,
    limited bigint NOT NULL,
    blocked bigint NOT NULL,
    challenged bigint NOT NULL,
    unavailable bigint NOT NULL,
    shadow_refused bigint NOT NULL,
    proxied bigint NOT NULL
);
CREATE TABLE public.overrides (
    tenant_id bigint NOT NULL,
    id text NOT NULL COLLATE pg_catalog."C",
    subject text NOT NULL COLLATE pg_catalog."C",
    shard smallint NOT NULL,
    rule text,
    effect jsonb NOT NULL,
    reason text NOT NULL,
    owner text NOT NULL,
    expires_at timestamp with time zone,
    updated_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    updated_by text NOT NULL
);
CREATE TABLE public.peak_days (
    tenant_id bigint NOT NULL,
    day date NOT NULL,
    level smallint NOT NULL,
    kept_level smallint NOT NULL,
    samples bigint NOT NULL,
    version bigint NOT NULL
);
CREATE TABLE public.peaks (
    tenant_id bigint NOT NULL,
    day date NOT NULL,
    rule text NOT NULL COLLATE pg_catalog."C",
    tier text NOT NULL COLLATE pg_catalog."C",
    subject text NOT NULL COLLATE pg_catalog."C",
    counted_as text NOT NULL COLLATE pg_catalog."C",
    peak bigint NOT NULL,
    total bigint NOT NULL,
    allowed bigint NOT NULL
);
CREATE TABLE public.prices (
    tenant_id bigint NOT NULL,
    per_request double precision NOT NULL,
    currency text NOT NULL
);
CREATE TABLE public.published_tenants (
    tenant_id bigint NOT NULL
);
CREATE TABLE public.redis_primaries (
    run_id text NOT NULL,
    address text NOT NULL,
    evicted_keys bigint NOT NULL
);
CREATE TABLE public.refusals (
    tenant_id bigint NOT NULL,
    grain integer NOT NULL,
    at timestamp with time zone NOT NULL,
    subject text NOT NULL COLLATE pg_catalog."C",
    rule text NOT NULL COLLATE pg_catalog."C",
    tier text NOT NULL COLLATE pg_catalog."C",
    route text NOT NULL COLLATE pg_catalog."C",
    refused bigint NOT NULL
);
CREATE TABLE public.reports (
    id bigint NOT NULL,
    tenant_id bigint NOT NULL,
    title text NOT NULL,
    quarter text,
    first_day date NOT NULL,
    last_day date NOT NULL,
    findings jsonb NOT NULL,
    proposed bigint NOT NULL,
    created_by text NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    draft bigint,
    signed_off_by text,
    signed_off_at timestamp with time zone,
    sign_off_comment text
);
ALTER TABLE public.reports ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.reports_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.reviews (
    report_id bigint NOT NULL,
    number integer NOT NULL,
    ruling text NOT NULL,
    comment text,
    reviewer text NOT NULL,
    at timestamp with time zone DEFAULT now() NOT NULL,
    CONSTRAINT reviews_ruling_check CHECK ((ruling = ANY (ARRAY['accepted'::text, 'rejected'::text])))
);
CREATE TABLE public.routes (
    tenant_id bigint NOT NULL,
    route text NOT NULL COLLATE pg_catalog."C",
    admitted_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE public.samples (
    id bigint NOT NULL,
    tenant_id bigint NOT NULL,
    slot timestamp with time zone NOT NULL,
    level smallint NOT NULL,
    requests integer NOT NULL,
    merged boolean DEFAULT false NOT NULL,
    data bytea NOT NULL
);
ALTER TABLE ONLY public.samples ALTER COLUMN data SET STORAGE EXTERNAL;
ALTER TABLE public.samples ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.samples_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.sealing_secrets (
    fingerprint text NOT NULL
);
CREATE TABLE public.secrets (
    tenant_id bigint NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    sealed bytea NOT NULL,
    updated_at timestamp with time zone DEFAULT now() NOT NULL,
    updated_by text NOT NULL
);
CREATE TABLE public.sessions (
    id text NOT NULL,
    user_id bigint NOT NULL,
    expires_at timestamp with time zone NOT NULL
);
CREATE TABLE public.settings (
    name text NOT NULL,
    value text NOT NULL
);
CREATE TABLE public.subjects (
    id bigint NOT NULL,
    tenant_id bigint NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C"
);
ALTER TABLE public.subjects ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.subjects_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.tenants (
    id bigint NOT NULL,
    slug text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL,
    salt bytea NOT NULL,
    pepper bytea DEFAULT uuid_send(gen_random_uuid()) NOT NULL,
    version bigint DEFAULT 0 NOT NULL,
    applied_version bigint,
    revision text DEFAULT gen_random_uuid() NOT NULL,
    part_revisions jsonb DEFAULT '{}'::jsonb NOT NULL,
    counter_budget_mib integer DEFAULT 512 NOT NULL,
    shadow_until timestamp with time zone,
    shadow_reason text,
    created_at timestamp with time zone DEFAULT now() NOT NULL
);
ALTER TABLE public.tenants ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.tenants_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.users (
    id bigint NOT NULL,
    email text NOT NULL,
    password_hash text,
    sso_identity text,
    unproven boolean DEFAULT false NOT NULL,
    operator boolean DEFAULT false NOT NULL,
    disabled boolean DEFAULT false NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    last_sign_in_at timestamp with time zone,
    CONSTRAINT users_email_check CHECK ((email = btrim(email)))
);
ALTER TABLE public.users ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.users_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.versions (
    tenant_id bigint NOT NULL,
    version bigint NOT NULL,
    policy jsonb NOT NULL,
    comment text,
    author text NOT NULL,
    source text NOT NULL,
    changes jsonb NOT NULL,
    change_count integer NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    CONSTRAINT versions_source_check CHECK ((source = ANY (ARRAY['dashboard'::text, 'api'::text, 'apply'::text])))
);
CREATE TABLE public.webhooks (
    id bigint NOT NULL,
    tenant_id bigint NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    origin text NOT NULL,
    sealed bytea NOT NULL,
    format text NOT NULL,
    kinds text[] NOT NULL,
    updated_at timestamp with time zone DEFAULT now() NOT NULL,
    updated_by text NOT NULL
);
ALTER TABLE public.webhooks ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.webhooks_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
INSERT INTO public._sqlx_migrations VALUES (1, 'control', '2027-01-02 09:56:49.718869+00', true, '\x73d9890f8fb51c224dfed09a66fbd9a11986ac596df7b14d1e49309e537dd79698427f1e12efdf87060176c77cd0b0fb', 29865386);
INSERT INTO public._sqlx_migrations VALUES (2, 'traffic', '2027-01-02 09:56:49.749402+00', true, '\xba6b5d500b109c261b7701205d0509561b0747c7f07605a28ff73ba8a57d592bc02a45527d502ccf7f016bc973e16020', 12880512);
INSERT INTO public._sqlx_migrations VALUES (3, 'false positives', '2027-01-02 09:56:49.762643+00', true, '\xd950bff4c8b0986a965293a6c063c7743bb746109c597d3cf6f16e8392f3366471fe99a6db52acbbb044b609d34b716d', 8029392);
INSERT INTO public._sqlx_migrations VALUES (4, 'tuning', '2027-01-02 09:56:49.77097+00', true, '\xf93ef5444913280939a46d209726fe90616ff91aa7704752fdac4f124db7b94161fc4cea8f31e1a4c8e3b7158ea7139b', 13224134);
INSERT INTO public._sqlx_migrations VALUES (5, 'logins', '2027-01-02 09:56:49.784741+00', true, '\x83b2b73de9e48f9754f5cbc2e8046e0a2e3d28a13393b454c4bce58adc858728849fb3f4b34ef8dac3d99d64ff71127b', 4947894);
INSERT INTO public._sqlx_migrations VALUES (6, 'lists', '2027-01-02 09:56:49.789971+00', true, '\x68c0ff285a30ae6b546980c645f5350be46a1938366d93ab79c9213f0896707ed5f45cd748f28be62319fd5d5dce9d10', 5991851);
INSERT INTO public._sqlx_migrations VALUES (7, 'alerts', '2027-01-02 09:56:49.796223+00', true, '\x284fe8b214741b54882093f5692a122183031599473dc98953230070c1f8c75ae50448b18aa678bc0bf4431fec03a79d', 13497111);
INSERT INTO public._sqlx_migrations VALUES (8, 'health', '2027-01-02 09:56:49.810051+00', true, '\xf831031f4e09cf78e0c17aac71dee7c7c47aa399d99e5c98f1750e6a6086cdfced904e5fa99afdd7cc60f4d976207a83', 8341268);
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES (1, '2027-01-02 09:56:49.838451+00', NULL, NULL, 'Tidegate', 'user.create', 'admin@localhost', 'Created the operator admin@localhost', NULL, NULL, '{"operator": true}', NULL);
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES (2, '2027-01-02 09:56:49.967536+00', 1, 'tenant-2', 'operator key', 'tenant.create', 'tenant-2', 'Created the tenant tenant-2', NULL, NULL, '{"name": "tenant-2"}', '11a29281d3f66ae6d68d74039f693263');
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES (3, '2027-01-02 09:56:49.987115+00', 1, 'tenant-2', 'operator key', 'key.create', 'check', 'Created the check key check', NULL, NULL, '{"id": 1, "name": "check", "role": "check", "prefix": "tg_MLc6F7", "created_at": "2027-01-02T09:56:49.987115Z", "created_by": "operator key", "expires_at": null, "revoked_at": null, "expires_soon": false, "last_used_at": null}', '40f895e34653037ae32d6789ac479803');
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES (4, '2027-01-02 09:56:50.00671+00', 1, 'tenant-2', 'operator key', 'invitation.create', 'user4@example.com', 'Invited user4@example.com as editor', NULL, NULL, '{"role": "editor"}', '4fcb5e4eabbc31bbc2a0f79592dab51a');
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES (5, '2027-01-02 09:56:50.033618+00', 1, 'tenant-2', 'user4@example.com', 'user.create', 'user4@example.com', 'Created the user user4@example.com', NULL, NULL, '{"operator": false}', '4465735529b4ed60d4224bf45cae2bba');
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES (6, '2027-01-02 09:56:50.033618+00', 1, 'tenant-2', 'user4@example.com', 'member.join', 'user4@example.com', 'user4@example.com joined as editor', NULL, NULL, '{"role": "editor"}', '4465735529b4ed60d4224bf45cae2bba');
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES (7, '2027-01-02 09:56:50.045929+00', 1, 'tenant-2', 'operator key', 'key.create', 'viewer', 'Created the viewer key viewer', NULL, NULL, '{"id": 2, "name": "viewer", "role": "viewer", "prefix": "tg_SQiKUZ", "created_at": "2027-01-02T09:56:50.045929Z", "created_by": "operator key", "expires_at": null, "revoked_at": null, "expires_soon": false, "last_used_at": null}', '7cb28d184c15b929da09b0a3300a71c9');
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES (8, '2027-01-02 09:56:50.062212+00', 1, 'tenant-2', 'operator key', 'secret.put', 'tokens', 'Stored the secret tokens', NULL, NULL, NULL, '1c6e3c0b99e46f55c25f8ffbbeec5bf7');
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES (9, '2027-01-02 09:56:50.074054+00', 1, 'tenant-2', 'operator key', 'policy.publish', 'version 1', 'First
fixed: added, 5 a month per client, for /fixed
window: added, 5 a day per client, for /window
log: added, 5 a day per client, for /log
bucket: added, 5 a day per client, for /bucket
strict: added, 1 an hour per IP, for /strict; shut out for 1 day once refused in 1 window
tier pro: added, ×10
list feed: added, a blocklist with no entries in the policy, for all requests
list office: added, allowing 192.0.2.0/28 and user:monitor, for all requests
login password: added, locks for 1 day after 2 failures in 15 minutes
jwt: now believes tokens from any issuer', NULL, '{"version": 0, "rule log": null, "tier pro": null, "list feed": null, "rule fixed": null, "list office": null, "rule bucket": null, "rule strict": null, "rule window": null, "setting jwt": null, "login password": null}', '{"version": 1, "rule log": {"key": ["client"], "name": "log", "limit": 5, "match": {"paths": ["/log"]}, "window": "1d", "algorithm": "sliding_log"}, "tier pro": {"name": "pro", "multiplier": 10}, "list feed": {"match": {}, "action": "block", "entries": 0}, "rule fixed": {"key": ["client"], "name": "fixed", "limit": 5, "match": {"paths": ["/fixed"]}, "window": "month", "algorithm": "fixed_window"}, "list office": {"match": {}, "action": "allow", "entries": 2}, "rule bucket": {"key": ["client"], "name": "bucket", "limit": 5, "match": {"paths": ["/bucket"]}, "window": "1d", "algorithm": "token_bucket"}, "rule strict": {"key": ["ip"], "name": "strict", "limit": 1, "match": {"paths": ["/strict"]}, "window": "1h", "penalty": {"after": 1, "duration": "1d"}}, "rule window": {"key": ["client"], "name": "window", "limit": 5, "match": {"paths": ["/window"]}, "window": "1d"}, "setting jwt": [{"secret": "tokens"}], "login password": {"name": "password", "window": "15m", "lock_for": "1d", "lock_after": 2}}', '3933c9e07657b9bb5a2cddc7002ba6b7');
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES (10, '2027-01-02 09:56:50.095583+00', 1, 'tenant-2', 'operator key', 'list.import', 'feed', 'Imported list feed, whose entries now number 2', NULL, NULL, '{"entries": 2}', '7d988c00308071473ac323387ec7abb2');
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES (11, '2027-01-02 09:56:50.110939+00', 1, 'tenant-2', 'operator key', 'override.put', 'raise', 'Granted a limit of 77', 1, NULL, '{"rule": null, "tier": null, "block": false, "limit": 77, "owner": "operator key", "exempt": false, "reason": "Migration", "expires_at": null}', 'cf41c74e162a84bfd1a6428ae50d2868');
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES (12, '2027-01-02 09:56:50.129871+00', 1, 'tenant-2', 'operator key', 'price.set', 'price', 'Set the price of a request to 0.01 EUR', NULL, NULL, '{"currency": "EUR", "per_request": 0.01}', '200ba1e76841b570594c982ded5c092a');
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES (13, '2027-01-02 09:56:50.134692+00', 1, 'tenant-2', 'operator key', 'webhook.put', 'ops', 'Saved the webhook ops, to https://ops.invalid', NULL, NULL, '{"kinds": ["list_refresh"], "format": "standard", "origin": "https://ops.invalid", "new_secret": true}', '07194b7477d062d2defb5ae1c67e2c40');
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES (14, '2027-01-02 09:56:50.140447+00', 1, 'tenant-2', 'operator key', 'draft.create', 'Later', 'Started the draft "Later"', NULL, NULL, '{"id": 1, "title": "Later", "revision": 1, "created_by": "operator key", "updated_at": "2027-01-02T09:56:50.140447Z", "updated_by": "operator key", "base_version": 1}', '63c0664ebbec6235d5902fb53ab132a3');
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES (15, '2027-01-02 09:56:50.147025+00', 1, 'tenant-2', 'operator key', 'log.import', 'access.csv', 'Imported 9 requests from access.csv', NULL, NULL, NULL, 'd0c3ed0797f0db7d524f152800fb0a5c');
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES (16, '2027-01-02 09:56:50.171249+00', 1, 'tenant-2', 'operator key', 'false_positive.report', 'case 1', 'Reported a false positive', 2, NULL, NULL, '798c7be795586984d2d50638f30ee60a');
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES (17, '2027-01-02 09:56:50.179632+00', 1, 'tenant-2', 'operator key', 'false_positive.dismiss', 'case 1', 'Dismissed a case', 2, '{"state": "open"}', '{"fix": null, "rule": "strict", "state": "dismissed", "abusive": false}', '920199f82c929a3f3ea5e08967990f4e');
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES (18, '2027-01-02 09:56:50.917089+00', 1, 'tenant-2', 'operator key', 'report.create', 'Review', 'Made the report "Review"', NULL, NULL, NULL, '94ed1b09e32c1de8aae5de2a0006b8e7');
INSERT INTO public.case_reports OVERRIDING SYSTEM VALUE VALUES (1, 1, '\xc5e86f60c205ef208737352d0532ad9e7aa40337ad98e52649c0330c86ecff1a', '2027-01-02 09:56:50.168536+00', 'operator key', 'An import', '2027-01-02 09:56:50.171249+00');
INSERT INTO public.cases OVERRIDING SYSTEM VALUE VALUES (1, 1, 2, 'strict', 'dismissed', false, NULL, 'anonymous', 1, NULL, '2027-01-02 09:56:50.168536+00', '2027-01-02 09:56:50.168536+00', '2027-01-02 09:56:50.171249+00', '2027-01-02 09:56:50.179632+00', 'operator key', 'Rightly so', NULL, NULL);
INSERT INTO public.closeness VALUES (1, '2027-01-02', 'bucket', 'anonymous', 5, 1);
INSERT INTO public.closeness VALUES (1, '2027-01-02', 'fixed', 'anonymous', 5, 1);
INSERT INTO public.closeness VALUES (1, '2027-01-02', 'log', 'anonymous', 5, 1);
INSERT INTO public.closeness VALUES (1, '2027-01-02', 'strict', '', 10, 1);
INSERT INTO public.closeness VALUES (1, '2027-01-02', 'window', 'anonymous', 5, 1);
INSERT INTO public.closeness VALUES (1, '2026-12-31', 'window', 'authenticated', 10, 1);
INSERT INTO public.counts VALUES (60, 0, 1, '2026-12-31 12:00:00+00', '', '', '', '', 9, 0, 0, 0, 0, 4, 0);
INSERT INTO public.counts VALUES (60, 1, 1, '2026-12-31 12:00:00+00', 'window', 'window', '', '', 9, 0, 0, 0, 0, 4, 0);
INSERT INTO public.counts VALUES (60, 2, 1, '2026-12-31 12:00:00+00', '', '', '/window', '', 9, 0, 0, 0, 0, 4, 0);
INSERT INTO public.counts VALUES (60, 3, 1, '2026-12-31 12:00:00+00', 'window', 'window', '/window', '', 9, 0, 0, 0, 0, 4, 0);
INSERT INTO public.counts VALUES (60, 4, 1, '2026-12-31 12:00:00+00', '', '', '', 'authenticated', 9, 0, 0, 0, 0, 4, 0);
INSERT INTO public.counts VALUES (60, 5, 1, '2026-12-31 12:00:00+00', 'window', 'window', '', 'authenticated', 9, 0, 0, 0, 0, 4, 0);
INSERT INTO public.counts VALUES (60, 6, 1, '2026-12-31 12:00:00+00', '', '', '/window', 'authenticated', 9, 0, 0, 0, 0, 4, 0);
INSERT INTO public.counts VALUES (60, 7, 1, '2026-12-31 12:00:00+00', 'window', 'window', '/window', 'authenticated', 9, 0, 0, 0, 0, 4, 0);
INSERT INTO public.counts VALUES (3600, 0, 1, '2026-12-31 12:00:00+00', '', '', '', '', 9, 0, 0, 0, 0, 4, 0);
INSERT INTO public.counts VALUES (3600, 1, 1, '2026-12-31 12:00:00+00', 'window', 'window', '', '', 9, 0, 0, 0, 0, 4, 0);
INSERT INTO public.counts VALUES (3600, 2, 1, '2026-12-31 12:00:00+00', '', '', '/window', '', 9, 0, 0, 0, 0, 4, 0);
INSERT INTO public.counts VALUES (3600, 3, 1, '2026-12-31 12:00:00+00', 'window', 'window', '/window', '', 9, 0, 0, 0, 0, 4, 0);
INSERT INTO public.counts VALUES (3600, 4, 1, '2026-12-31 12:00:00+00', '', '', '', 'authenticated', 9, 0, 0, 0, 0, 4, 0);
INSERT INTO public.counts VALUES (3600, 5, 1, '2026-12-31 12:00:00+00', 'window', 'window', '', 'authenticated', 9, 0, 0, 0, 0, 4, 0);
INSERT INTO public.counts VALUES (3600, 6, 1, '2026-12-31 12:00:00+00', '', '', '/window', 'authenticated', 9, 0, 0, 0, 0, 4, 0);
INSERT INTO public.counts VALUES (3600, 7, 1, '2026-12-31 12:00:00+00', 'window', 'window', '/window', 'authenticated', 9, 0, 0, 0, 0, 4, 0);
INSERT INTO public.counts VALUES (86400, 0, 1, '2026-12-31 00:00:00+00', '', '', '', '', 9, 0, 0, 0, 0, 4, 0);
INSERT INTO public.counts VALUES (86400, 1, 1, '2026-12-31 00:00:00+00', 'window', 'window', '', '', 9, 0, 0, 0, 0, 4, 0);
INSERT INTO public.counts VALUES (86400, 2, 1, '2026-12-31 00:00:00+00', '', '', '/window', '', 9, 0, 0, 0, 0, 4, 0);
INSERT INTO public.counts VALUES (86400, 3, 1, '2026-12-31 00:00:00+00', 'window', 'window', '/window', '', 9, 0, 0, 0, 0, 4, 0);
INSERT INTO public.counts VALUES (86400, 4, 1, '2026-12-31 00:00:00+00', '', '', '', 'authenticated', 9, 0, 0, 0, 0, 4, 0);
INSERT INTO public.counts VALUES (86400, 5, 1, '2026-12-31 00:00:00+00', 'window', 'window', '', 'authenticated', 9, 0, 0, 0, 0, 4, 0);
INSERT INTO public.counts VALUES (86400, 6, 1, '2026-12-31 00:00:00+00', '', '', '/window', 'authenticated', 9, 0, 0, 0, 0, 4, 0);
INSERT INTO public.counts VALUES (86400, 7, 1, '2026-12-31 00:00:00+00', 'window', 'window', '/window', 'authenticated', 9, 0, 0, 0, 0, 4, 0);
INSERT INTO public.counts VALUES (60, 0, 1, '2027-01-02 09:56:00+00', '', '', '', '', 5, 1, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (60, 1, 1, '2027-01-02 09:56:00+00', 'bucket', 'bucket', '', '', 1, 0, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (60, 1, 1, '2027-01-02 09:56:00+00', 'fixed', 'fixed', '', '', 1, 0, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (60, 1, 1, '2027-01-02 09:56:00+00', 'log', 'log', '', '', 1, 0, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (60, 1, 1, '2027-01-02 09:56:00+00', 'strict', 'strict', '', '', 1, 1, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (60, 1, 1, '2027-01-02 09:56:00+00', 'window', 'window', '', '', 1, 0, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (60, 2, 1, '2027-01-02 09:56:00+00', '', '', '/bucket', '', 1, 0, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (60, 2, 1, '2027-01-02 09:56:00+00', '', '', '/fixed', '', 1, 0, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (60, 2, 1, '2027-01-02 09:56:00+00', '', '', '/log', '', 1, 0, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (60, 2, 1, '2027-01-02 09:56:00+00', '', '', '/strict', '', 1, 1, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (60, 2, 1, '2027-01-02 09:56:00+00', '', '', '/window', '', 1, 0, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (60, 3, 1, '2027-01-02 09:56:00+00', 'bucket', 'bucket', '/bucket', '', 1, 0, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (60, 3, 1, '2027-01-02 09:56:00+00', 'fixed', 'fixed', '/fixed', '', 1, 0, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (60, 3, 1, '2027-01-02 09:56:00+00', 'log', 'log', '/log', '', 1, 0, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (60, 3, 1, '2027-01-02 09:56:00+00', 'strict', 'strict', '/strict', '', 1, 1, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (60, 3, 1, '2027-01-02 09:56:00+00', 'window', 'window', '/window', '', 1, 0, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (60, 4, 1, '2027-01-02 09:56:00+00', '', '', '', 'anonymous', 5, 1, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (60, 5, 1, '2027-01-02 09:56:00+00', 'bucket', 'bucket', '', 'anonymous', 1, 0, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (60, 5, 1, '2027-01-02 09:56:00+00', 'fixed', 'fixed', '', 'anonymous', 1, 0, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (60, 5, 1, '2027-01-02 09:56:00+00', 'log', 'log', '', 'anonymous', 1, 0, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (60, 5, 1, '2027-01-02 09:56:00+00', 'strict', 'strict', '', 'anonymous', 1, 1, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (60, 5, 1, '2027-01-02 09:56:00+00', 'window', 'window', '', 'anonymous', 1, 0, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (60, 6, 1, '2027-01-02 09:56:00+00', '', '', '/bucket', 'anonymous', 1, 0, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (60, 6, 1, '2027-01-02 09:56:00+00', '', '', '/fixed', 'anonymous', 1, 0, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (60, 6, 1, '2027-01-02 09:56:00+00', '', '', '/log', 'anonymous', 1, 0, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (60, 6, 1, '2027-01-02 09:56:00+00', '', '', '/strict', 'anonymous', 1, 1, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (60, 6, 1, '2027-01-02 09:56:00+00', '', '', '/window', 'anonymous', 1, 0, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (60, 7, 1, '2027-01-02 09:56:00+00', 'bucket', 'bucket', '/bucket', 'anonymous', 1, 0, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (60, 7, 1, '2027-01-02 09:56:00+00', 'fixed', 'fixed', '/fixed', 'anonymous', 1, 0, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (60, 7, 1, '2027-01-02 09:56:00+00', 'log', 'log', '/log', 'anonymous', 1, 0, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (60, 7, 1, '2027-01-02 09:56:00+00', 'strict', 'strict', '/strict', 'anonymous', 1, 1, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (60, 7, 1, '2027-01-02 09:56:00+00', 'window', 'window', '/window', 'anonymous', 1, 0, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (3600, 0, 1, '2027-01-02 09:00:00+00', '', '', '', '', 5, 1, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (3600, 1, 1, '2027-01-02 09:00:00+00', 'bucket', 'bucket', '', '', 1, 0, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (3600, 1, 1, '2027-01-02 09:00:00+00', 'fixed', 'fixed', '', '', 1, 0, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (3600, 1, 1, '2027-01-02 09:00:00+00', 'log', 'log', '', '', 1, 0, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (3600, 1, 1, '2027-01-02 09:00:00+00', 'strict', 'strict', '', '', 1, 1, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (3600, 1, 1, '2027-01-02 09:00:00+00', 'window', 'window', '', '', 1, 0, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (3600, 2, 1, '2027-01-02 09:00:00+00', '', '', '/bucket', '', 1, 0, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (3600, 2, 1, '2027-01-02 09:00:00+00', '', '', '/fixed', '', 1, 0, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (3600, 2, 1, '2027-01-02 09:00:00+00', '', '', '/log', '', 1, 0, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (3600, 2, 1, '2027-01-02 09:00:00+00', '', '', '/strict', '', 1, 1, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (3600, 2, 1, '2027-01-02 09:00:00+00', '', '', '/window', '', 1, 0, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (3600, 3, 1, '2027-01-02 09:00:00+00', 'bucket', 'bucket', '/bucket', '', 1, 0, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (3600, 3, 1, '2027-01-02 09:00:00+00', 'fixed', 'fixed', '/fixed', '', 1, 0, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (3600, 3, 1, '2027-01-02 09:00:00+00', 'log', 'log', '/log', '', 1, 0, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (3600, 3, 1, '2027-01-02 09:00:00+00', 'strict', 'strict', '/strict', '', 1, 1, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (3600, 3, 1, '2027-01-02 09:00:00+00', 'window', 'window', '/window', '', 1, 0, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (3600, 4, 1, '2027-01-02 09:00:00+00', '', '', '', 'anonymous', 5, 1, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (3600, 5, 1, '2027-01-02 09:00:00+00', 'bucket', 'bucket', '', 'anonymous', 1, 0, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (3600, 5, 1, '2027-01-02 09:00:00+00', 'fixed', 'fixed', '', 'anonymous', 1, 0, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (3600, 5, 1, '2027-01-02 09:00:00+00', 'log', 'log', '', 'anonymous', 1, 0, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (3600, 5, 1, '2027-01-02 09:00:00+00', 'strict', 'strict', '', 'anonymous', 1, 1, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (3600, 5, 1, '2027-01-02 09:00:00+00', 'window', 'window', '', 'anonymous', 1, 0, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (3600, 6, 1, '2027-01-02 09:00:00+00', '', '', '/bucket', 'anonymous', 1, 0, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (3600, 6, 1, '2027-01-02 09:00:00+00', '', '', '/fixed', 'anonymous', 1, 0, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (3600, 6, 1, '2027-01-02 09:00:00+00', '', '', '/log', 'anonymous', 1, 0, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (3600, 6, 1, '2027-01-02 09:00:00+00', '', '', '/strict', 'anonymous', 1, 1, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (3600, 6, 1, '2027-01-02 09:00:00+00', '', '', '/window', 'anonymous', 1, 0, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (3600, 7, 1, '2027-01-02 09:00:00+00', 'bucket', 'bucket', '/bucket', 'anonymous', 1, 0, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (3600, 7, 1, '2027-01-02 09:00:00+00', 'fixed', 'fixed', '/fixed', 'anonymous', 1, 0, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (3600, 7, 1, '2027-01-02 09:00:00+00', 'log', 'log', '/log', 'anonymous', 1, 0, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (3600, 7, 1, '2027-01-02 09:00:00+00', 'strict', 'strict', '/strict', 'anonymous', 1, 1, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (3600, 7, 1, '2027-01-02 09:00:00+00', 'window', 'window', '/window', 'anonymous', 1, 0, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (86400, 0, 1, '2027-01-02 00:00:00+00', '', '', '', '', 5, 1, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (86400, 1, 1, '2027-01-02 00:00:00+00', 'bucket', 'bucket', '', '', 1, 0, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (86400, 1, 1, '2027-01-02 00:00:00+00', 'fixed', 'fixed', '', '', 1, 0, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (86400, 1, 1, '2027-01-02 00:00:00+00', 'log', 'log', '', '', 1, 0, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (86400, 1, 1, '2027-01-02 00:00:00+00', 'strict', 'strict', '', '', 1, 1, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (86400, 1, 1, '2027-01-02 00:00:00+00', 'window', 'window', '', '', 1, 0, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (86400, 2, 1, '2027-01-02 00:00:00+00', '', '', '/bucket', '', 1, 0, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (86400, 2, 1, '2027-01-02 00:00:00+00', '', '', '/fixed', '', 1, 0, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (86400, 2, 1, '2027-01-02 00:00:00+00', '', '', '/log', '', 1, 0, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (86400, 2, 1, '2027-01-02 00:00:00+00', '', '', '/strict', '', 1, 1, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (86400, 2, 1, '2027-01-02 00:00:00+00', '', '', '/window', '', 1, 0, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (86400, 3, 1, '2027-01-02 00:00:00+00', 'bucket', 'bucket', '/bucket', '', 1, 0, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (86400, 3, 1, '2027-01-02 00:00:00+00', 'fixed', 'fixed', '/fixed', '', 1, 0, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (86400, 3, 1, '2027-01-02 00:00:00+00', 'log', 'log', '/log', '', 1, 0, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (86400, 3, 1, '2027-01-02 00:00:00+00', 'strict', 'strict', '/strict', '', 1, 1, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (86400, 3, 1, '2027-01-02 00:00:00+00', 'window', 'window', '/window', '', 1, 0, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (86400, 4, 1, '2027-01-02 00:00:00+00', '', '', '', 'anonymous', 5, 1, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (86400, 5, 1, '2027-01-02 00:00:00+00', 'bucket', 'bucket', '', 'anonymous', 1, 0, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (86400, 5, 1, '2027-01-02 00:00:00+00', 'fixed', 'fixed', '', 'anonymous', 1, 0, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (86400, 5, 1, '2027-01-02 00:00:00+00', 'log', 'log', '', 'anonymous', 1, 0, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (86400, 5, 1, '2027-01-02 00:00:00+00', 'strict', 'strict', '', 'anonymous', 1, 1, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (86400, 5, 1, '2027-01-02 00:00:00+00', 'window', 'window', '', 'anonymous', 1, 0, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (86400, 6, 1, '2027-01-02 00:00:00+00', '', '', '/bucket', 'anonymous', 1, 0, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (86400, 6, 1, '2027-01-02 00:00:00+00', '', '', '/fixed', 'anonymous', 1, 0, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (86400, 6, 1, '2027-01-02 00:00:00+00', '', '', '/log', 'anonymous', 1, 0, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (86400, 6, 1, '2027-01-02 00:00:00+00', '', '', '/strict', 'anonymous', 1, 1, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (86400, 6, 1, '2027-01-02 00:00:00+00', '', '', '/window', 'anonymous', 1, 0, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (86400, 7, 1, '2027-01-02 00:00:00+00', 'bucket', 'bucket', '/bucket', 'anonymous', 1, 0, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (86400, 7, 1, '2027-01-02 00:00:00+00', 'fixed', 'fixed', '/fixed', 'anonymous', 1, 0, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (86400, 7, 1, '2027-01-02 00:00:00+00', 'log', 'log', '/log', 'anonymous', 1, 0, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (86400, 7, 1, '2027-01-02 00:00:00+00', 'strict', 'strict', '/strict', 'anonymous', 1, 1, 0, 0, 0, 0, 0);
INSERT INTO public.counts VALUES (86400, 7, 1, '2027-01-02 00:00:00+00', 'window', 'window', '/window', 'anonymous', 1, 0, 0, 0, 0, 0, 0);
INSERT INTO public.drafts OVERRIDING SYSTEM VALUE VALUES (1, 1, 'Later', '{"jwt": [{"secret": "tokens"}], "lists": [{"name": "feed", "action": "block"}, {"name": "office", "action": "allow", "entries": ["192.0.2.0/28", "user:monitor"]}], "rules": [{"key": ["client"], "name": "fixed", "limit": 5, "match": {"paths": ["/fixed"]}, "window": "month", "algorithm": "fixed_window"}, {"key": ["client"], "name": "window", "limit": 5, "match": {"paths": ["/window"]}, "window": "1d"}, {"key": ["client"], "name": "log", "limit": 5, "match": {"paths": ["/log"]}, "window": "1d", "algorithm": "sliding_log"}, {"key": ["client"], "name": "bucket", "limit": 5, "match": {"paths": ["/bucket"]}, "window": "1d", "algorithm": "token_bucket"}, {"key": ["ip"], "name": "strict", "limit": 1, "match": {"paths": ["/strict"]}, "window": "1h", "penalty": {"after": 1, "duration": "1d"}}], "tiers": [{"name": "pro", "multiplier": 10}], "logins": [{"name": "password", "window": "15m", "lock_for": "1d", "lock_after": 2}]}', 1, 1, 'operator key', 'operator key', '2027-01-02 09:56:50.140447+00');
INSERT INTO public.imports OVERRIDING SYSTEM VALUE VALUES (1, 1, '{10}', '{"\\xb8996d57de8eacf7dcbcf8c15496919cecb36da183255ecdad004cd641ca0655"}', '[[1798718400000000, 1798718400000000]]', '{"id": 0, "to": "2026-12-31T12:00:00Z", "from": "2026-12-31T12:00:00Z", "name": "access.csv", "skipped": 0, "requests": 9, "created_at": "2027-01-02T09:56:50.156235091Z", "created_by": "operator key", "known_lines": 0, "overlapping": 0, "out_of_range": 0, "first_skipped": [], "seen_by_limiters": 0, "forwarded_untrusted": 0}');
INSERT INTO public.keys OVERRIDING SYSTEM VALUE VALUES (2, 1, 'viewer', 'viewer', 'tg_SQiKUZ', '\x6efcfc12bf990b511ae7ef3dc1fbfc4c9f00efa9f52d736759549e6e391903a7', '2027-01-02 09:56:50.045929+00', 'operator key', NULL, NULL, NULL);
INSERT INTO public.keys OVERRIDING SYSTEM VALUE VALUES (1, 1, 'check', 'check', 'tg_MLc6F7', '\x2bd37f5e60d78fe06ffa9ef853da9eb9c2ef64b853ff2838520ebfa2113b0652', '2027-01-02 09:56:49.987115+00', 'operator key', NULL, '2027-01-02 09:56:50.841913+00', NULL);
INSERT INTO public.limiter_batches VALUES ('a6222a6855c1d58a', 'logins', 1, '{"1": 2}', '2027-01-02 09:56:50.841928+00');
INSERT INTO public.limiter_batches VALUES ('a6222a6855c1d58a', 'samples', 1, '{"1": 6}', '2027-01-02 09:56:50.841284+00');
INSERT INTO public.limiter_batches VALUES ('a6222a6855c1d58a', 'callers', 1, '{"1": 1}', '2027-01-02 09:56:50.841187+00');
INSERT INTO public.limiter_batches VALUES ('a6222a6855c1d58a', 'counts', 1, '{"1": 6}', '2027-01-02 09:56:50.841913+00');
INSERT INTO public.lists OVERRIDING SYSTEM VALUE VALUES (2, 1, 'office', NULL, 'allow', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.lists OVERRIDING SYSTEM VALUE VALUES (1, 1, 'feed', NULL, 'block', NULL, NULL, NULL, '\x28b52ffd2028e50000a00180e281d80cff010180e8ba81ee868140ff0700020060f30d2001', '16233f1c24cf90d0c8dd9bb7478f8ed4', '{"entries": 2, "private": 0, "skipped": 0, "examples": ["203.0.113.0/24", "2001:db8:bad::/48"], "first_skipped": [], "ipv4_addresses": 256}', '2027-01-02 09:56:50.095583+00', 'operator key', NULL, NULL, NULL, NULL);
INSERT INTO public.live_minutes VALUES (1, '2027-01-02 09:00:00+00', 72057594037927936);
INSERT INTO public.login_counts VALUES (1, 'password', 60, '2027-01-02 09:56:00+00', 0, 0, 0, 0, 0, 2, 0);
INSERT INTO public.login_counts VALUES (1, 'password', 3600, '2027-01-02 09:00:00+00', 0, 0, 0, 0, 0, 2, 0);
INSERT INTO public.login_counts VALUES (1, 'password', 86400, '2027-01-02 00:00:00+00', 0, 0, 0, 0, 0, 2, 0);
INSERT INTO public.login_counts VALUES (1, 'password', 1, '2027-01-02 09:56:50+00', 0, 0, 0, 0, 0, 2, 0);
INSERT INTO public.members VALUES (1, 2, 'editor', '2027-01-02 09:56:50.033618+00');
INSERT INTO public.overrides VALUES (1, 'raise', 'user:42', 1, NULL, '{"limit": 77}', 'Migration', 'operator key', NULL, '2027-01-02 09:56:50.113059+00', 'operator key');
INSERT INTO public.peak_days VALUES (1, '2027-01-02', 0, 0, 6, 1);
INSERT INTO public.peak_days VALUES (1, '2026-12-31', 0, 0, 9, 1);
INSERT INTO public.peaks VALUES (1, '2027-01-02', 'window', 'anonymous', '198.51.100.7', '1d client', 3, 3, 5);
INSERT INTO public.peaks VALUES (1, '2027-01-02', 'strict', '', '198.51.100.7', '1h ip', 2, 2, 1);
INSERT INTO public.peaks VALUES (1, '2027-01-02', 'log', 'anonymous', '198.51.100.7', '1d client', 3, 3, 5);
INSERT INTO public.peaks VALUES (1, '2027-01-02', 'fixed', 'anonymous', '198.51.100.7', 'month client', 3, 3, 5);
INSERT INTO public.peaks VALUES (1, '2027-01-02', 'bucket', 'anonymous', '198.51.100.7', '1d client', 3, 3, 5);
INSERT INTO public.peaks VALUES (1, '2026-12-31', 'window', 'authenticated', 'user:regular', '1d client', 9, 9, 5);
INSERT INTO public.prices VALUES (1, 0.01, 'EUR');
INSERT INTO public.published_tenants VALUES (1);
INSERT INTO public.redis_primaries VALUES ('197835df971dfe0ac6aa5158cf655c86b8a43df3', '/data/run/redis.sock', 0);
INSERT INTO public.refusals VALUES (1, 60, '2027-01-02 09:56:00+00', '198.51.100.7', 'strict', 'anonymous', '/strict', 1);
INSERT INTO public.refusals VALUES (1, 3600, '2027-01-02 09:00:00+00', '198.51.100.7', 'strict', 'anonymous', '/strict', 1);
INSERT INTO public.refusals VALUES (1, 86400, '2027-01-02 00:00:00+00', '198.51.100.7', 'strict', 'anonymous', '/strict', 1);
INSERT INTO public.reports OVERRIDING SYSTEM VALUE VALUES (1, 1, 'Review', NULL, '2026-10-05', '2027-01-02', '{"stale": [], "attacks": [], "by_rule": [{"name": "strict", "allowed": 1, "blocked": 0, "refused": 1, "requests": 2, "challenged": 0, "unavailable": 0, "shadow_refused": 0}, {"name": "window", "allowed": 10, "blocked": 0, "refused": 0, "requests": 10, "challenged": 0, "unavailable": 0, "shadow_refused": 4}, {"name": "bucket", "allowed": 1, "blocked": 0, "refused": 0, "requests": 1, "challenged": 0, "unavailable": 0, "shadow_refused": 0}, {"name": "fixed", "allowed": 1, "blocked": 0, "refused": 0, "requests": 1, "challenged": 0, "unavailable": 0, "shadow_refused": 0}, {"name": "log", "allowed": 1, "blocked": 0, "refused": 0, "requests": 1, "challenged": 0, "unavailable": 0, "shadow_refused": 0}], "changes": [{"author": "operator key", "source": "api", "changes": [{"kind": "added", "name": "fixed", "text": "fixed: added, 5 a month per client, for /fixed", "section": "rule"}, {"kind": "added", "name": "window", "text": "window: added, 5 a day per client, for /window", "section": "rule"}, {"kind": "added", "name": "log", "text": "log: added, 5 a day per client, for /log", "section": "rule"}, {"kind": "added", "name": "bucket", "text": "bucket: added, 5 a day per client, for /bucket", "section": "rule"}, {"kind": "added", "name": "strict", "text": "strict: added, 1 an hour per IP, for /strict; shut out for 1 day once refused in 1 window", "section": "rule"}, {"kind": "added", "name": "pro", "text": "tier pro: added, ×10", "section": "tier"}, {"kind": "added", "name": "feed", "text": "list feed: added", "section": "list"}, {"kind": "added", "name": "office", "text": "list office: added", "section": "list"}, {"kind": "added", "name": "password", "text": "login password: added, locks for 1 day after 2 failures in 15 minutes", "section": "login"}, {"kind": "changed", "name": "jwt", "text": "jwt: now believes tokens from any issuer", "section": "setting"}], "comment": "First", "version": 1, "created_at": "2027-01-02T09:56:50.074054Z", "change_count": 10}], "summary": ["The service received 15 requests. There is no earlier traffic to compare with.", "Limits refused 1 of them (6.7%). The rule \"strict\" refused the most.", "Serving the refused requests would have cost 0.01 EUR.", "No change to the limits is recommended."], "traffic": {"from": "2026-10-05T00:00:00Z", "line": {"name": "", "allowed": [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 9, 0, 5], "blocked": [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0], "refused": [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1], "challenged": [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0], "unavailable": [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0], "shadow_refused": [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 4, 0, 0]}, "total": {"allowed": 14, "blocked": 0, "refused": 1, "requests": 15, "challenged": 0, "unavailable": 0, "shadow_refused": 4}, "growth": null, "previous": {"allowed": 0, "blocked": 0, "refused": 0, "requests": 0, "challenged": 0, "unavailable": 0, "shadow_refused": 0}, "step_seconds": 86400}, "by_layer": [{"name": "strict", "allowed": 1, "blocked": 0, "refused": 1, "requests": 2, "challenged": 0, "unavailable": 0, "shadow_refused": 0}, {"name": "window", "allowed": 10, "blocked": 0, "refused": 0, "requests": 10, "challenged": 0, "unavailable": 0, "shadow_refused": 4}, {"name": "bucket", "allowed": 1, "blocked": 0, "refused": 0, "requests": 1, "challenged": 0, "unavailable": 0, "shadow_refused": 0}, {"name": "fixed", "allowed": 1, "blocked": 0, "refused": 0, "requests": 1, "challenged": 0, "unavailable": 0, "shadow_refused": 0}, {"name": "log", "allowed": 1, "blocked": 0, "refused": 0, "requests": 1, "challenged": 0, "unavailable": 0, "shadow_refused": 0}], "outgrowing": [], "by_endpoint": [{"name": "/strict", "allowed": 1, "blocked": 0, "refused": 1, "requests": 2, "challenged": 0, "unavailable": 0, "shadow_refused": 0}, {"name": "/window", "allowed": 10, "blocked": 0, "refused": 0, "requests": 10, "challenged": 0, "unavailable": 0, "shadow_refused": 4}, {"name": "/bucket", "allowed": 1, "blocked": 0, "refused": 0, "requests": 1, "challenged": 0, "unavailable": 0, "shadow_refused": 0}, {"name": "/fixed", "allowed": 1, "blocked": 0, "refused": 0, "requests": 1, "challenged": 0, "unavailable": 0, "shadow_refused": 0}, {"name": "/log", "allowed": 1, "blocked": 0, "refused": 0, "requests": 1, "challenged": 0, "unavailable": 0, "shadow_refused": 0}], "cost_avoided": {"price": {"currency": "EUR", "per_request": 0.01}, "amount": 0.01}, "false_positives": [{"open": 0, "rule": "strict", "confirmed": 0, "dismissed": 1}], "recommendations": {"items": [{"rule": "fixed", "tier": "anonymous", "advice": "keep", "reason": "99% of 1 daily peak stayed within 3 a month. The limit fits.", "window": "month", "current": 5, "evidence": {"p99": 3, "basis": "windows", "fence": 60, "median": 3, "observed": 1, "outliers": 0, "histogram": [{"peak": 3, "count": 1}], "over_current": 0, "over_recommended": 0}, "replayed": null, "confidence": "low", "recommended": 5}, {"rule": "window", "tier": "anonymous", "advice": "keep", "reason": "99% of 1 daily peak stayed within 3 a day. The limit fits.", "window": "1d", "current": 5, "evidence": {"p99": 3, "basis": "windows", "fence": 60, "median": 3, "observed": 1, "outliers": 0, "histogram": [{"peak": 3, "count": 1}], "over_current": 0, "over_recommended": 0}, "replayed": null, "confidence": "low", "recommended": 5}, {"rule": "window", "tier": "authenticated", "advice": "keep", "reason": "99% of 1 daily peak stayed within 9 a day. Demand is above the limit, but too few callers use this rule to tell demand from abuse.", "window": "1d", "current": 5, "evidence": {"p99": 9, "basis": "windows", "fence": 180, "median": 9, "observed": 1, "outliers": 0, "histogram": [{"peak": 9, "count": 1}], "over_current": 1, "over_recommended": 1}, "replayed": null, "confidence": "low", "recommended": 5}, {"rule": "log", "tier": "anonymous", "advice": "keep", "reason": "99% of 1 daily peak stayed within 3 a day. The limit fits.", "window": "1d", "current": 5, "evidence": {"p99": 3, "basis": "windows", "fence": 60, "median": 3, "observed": 1, "outliers": 0, "histogram": [{"peak": 3, "count": 1}], "over_current": 0, "over_recommended": 0}, "replayed": null, "confidence": "low", "recommended": 5}, {"rule": "bucket", "tier": "anonymous", "advice": "keep", "reason": "99% of 1 daily peak stayed within 3 a day. The limit fits.", "window": "1d", "current": 5, "evidence": {"p99": 3, "basis": "windows", "fence": 60, "median": 3, "observed": 1, "outliers": 0, "histogram": [{"peak": 3, "count": 1}], "over_current": 0, "over_recommended": 0}, "replayed": null, "confidence": "low", "recommended": 5}, {"rule": "strict", "tier": null, "advice": "keep", "reason": "99% of 1 daily peak stayed within 2 an hour. Demand is above the limit, but too few callers use this rule to tell demand from abuse.", "window": "1h", "current": 1, "evidence": {"p99": 2, "basis": "windows", "fence": 40, "median": 2, "observed": 1, "outliers": 0, "histogram": [{"peak": 2, "count": 1}], "over_current": 1, "over_recommended": 1}, "replayed": null, "confidence": "low", "recommended": 1}], "notes": ["Demand was recorded on 2 of the period''s 90 days.", "Overrides and allowlists were not judged: that takes 14 days on which every request was recorded."], "version": 1, "replayed": null}, "unguarded_endpoints": []}', 0, 'operator key', '2027-01-02 09:56:50.917089+00', NULL, NULL, NULL, NULL);
INSERT INTO public.samples OVERRIDING SYSTEM VALUE VALUES (1, 1, '2026-12-31 12:00:00+00', 0, 9, false, '\x0128b52ffd60ea001d0200a4030000000980e0a19accfd980303474554072f77696e646f770000c63364070107726567756c61720d61757468656e7469636174656400000100000100da9a550505');
INSERT INTO public.samples OVERRIDING SYSTEM VALUE VALUES (2, 1, '2027-01-02 09:50:00+00', 0, 6, false, '\x0128b52ffd600300b50300d405000000068b80fdb3b482990303474554062f66697865640000c63364070009616e6f6e796d6f757300000300009487072f77696e646f77ba8d042f6c6f67c193072f6275636b6574e9997374726963010000e89f0101067374726963740900c1a301ad01879b521c6c5829a5c1869b52fc6c5365');
INSERT INTO public.sealing_secrets VALUES ('c740597d4b8acbd1');
INSERT INTO public.secrets VALUES (1, 'tokens', '\x57d7382f7e2fc1d26c6be8e583e31753b970c5253340ce7c39f736c0e68bfe4cf42209cc6113a9065403c177454193972f28a0f3825486e44e884d5cc3270276f0854c7162c43eb3dcbb64ef4b2c', '2027-01-02 09:56:50.062212+00', 'operator key');
INSERT INTO public.sessions VALUES ('TKDpw2R5iTEH9DNhV7hynyBWgLrvmmP1DL9cfptqJuY', 2, '2027-01-02 21:56:50.039432+00');
INSERT INTO public.settings VALUES ('public_url', 'http://127.0.0.1:35349');
INSERT INTO public.subjects OVERRIDING SYSTEM VALUE VALUES (1, 1, 'user:42');
INSERT INTO public.subjects OVERRIDING SYSTEM VALUE VALUES (2, 1, '198.51.100.7');
INSERT INTO public.tenants OVERRIDING SYSTEM VALUE VALUES (1, 'tenant-2', 'tenant-2', '\x7d469dbfe912120fc93f4b860c59a5cc', '\x39692c8bb6344d8b96fe2c5ea2fd35e1', 1, NULL, '84c3f04eca42d7467477c68529a8b8a9', '{"keys": "673d4a044d8f237389f0a7e8ce0a301e", "policy": "1842f305563fefd3f95a6ffc142c1e12", "secrets": "5052ab007f04e7cf7230b2ff621cb030", "settings": "23adbda242eb34684aa5b90132f34fe5", "overrides:1": "84c3f04eca42d7467477c68529a8b8a9"}', 512, NULL, NULL, '2027-01-02 09:56:49.967536+00');
INSERT INTO public.users OVERRIDING SYSTEM VALUE VALUES (1, 'admin@localhost', '$argon2id$v=19$m=19456,t=2,p=1$lhsLiyHnFw+Btw9ikN7P5A$P4cA2s2EoZ5XpZjiImJAsOnivo9WNpTDjXg2EdHDx3s', NULL, false, true, false, '2027-01-02 09:56:49.838451+00', NULL);
INSERT INTO public.users OVERRIDING SYSTEM VALUE VALUES (2, 'user4@example.com', '$argon2id$v=19$m=19456,t=2,p=1$RqyRQ+t0Eam2HSG4GM/krQ$ReC1ScbHqNfkWuOahmWWtTaENH7edAFOxxDtulJofjE', NULL, true, false, false, '2027-01-02 09:56:50.033618+00', '2027-01-02 09:56:50.039768+00');
INSERT INTO public.versions VALUES (1, 0, '{}', 'A new tenant, which allows all', 'operator key', 'api', '[]', 0, '2027-01-02 09:56:49.967536+00');
INSERT INTO public.versions VALUES (1, 1, '{"jwt": [{"secret": "tokens"}], "lists": [{"name": "feed", "action": "block"}, {"name": "office", "action": "allow", "entries": ["192.0.2.0/28", "user:monitor"]}], "rules": [{"key": ["client"], "name": "fixed", "limit": 5, "match": {"paths": ["/fixed"]}, "window": "month", "algorithm": "fixed_window"}, {"key": ["client"], "name": "window", "limit": 5, "match": {"paths": ["/window"]}, "window": "1d"}, {"key": ["client"], "name": "log", "limit": 5, "match": {"paths": ["/log"]}, "window": "1d", "algorithm": "sliding_log"}, {"key": ["client"], "name": "bucket", "limit": 5, "match": {"paths": ["/bucket"]}, "window": "1d", "algorithm": "token_bucket"}, {"key": ["ip"], "name": "strict", "limit": 1, "match": {"paths": ["/strict"]}, "window": "1h", "penalty": {"after": 1, "duration": "1d"}}], "tiers": [{"name": "pro", "multiplier": 10}], "logins": [{"name": "password", "window": "15m", "lock_for": "1d", "lock_after": 2}]}', 'First', 'operator key', 'api', '[{"kind": "added", "name": "fixed", "text": "fixed: added, 5 a month per client, for /fixed", "section": "rule"}, {"kind": "added", "name": "window", "text": "window: added, 5 a day per client, for /window", "section": "rule"}, {"kind": "added", "name": "log", "text": "log: added, 5 a day per client, for /log", "section": "rule"}, {"kind": "added", "name": "bucket", "text": "bucket: added, 5 a day per client, for /bucket", "section": "rule"}, {"kind": "added", "name": "strict", "text": "strict: added, 1 an hour per IP, for /strict; shut out for 1 day once refused in 1 window", "section": "rule"}, {"kind": "added", "name": "pro", "text": "tier pro: added, ×10", "section": "tier"}, {"kind": "added", "name": "feed", "text": "list feed: added, a blocklist with no entries in the policy, for all requests", "section": "list"}, {"kind": "added", "name": "office", "text": "list office: added, allowing 192.0.2.0/28 and user:monitor, for all requests", "section": "list"}, {"kind": "added", "name": "password", "text": "login password: added, locks for 1 day after 2 failures in 15 minutes", "section": "login"}, {"kind": "changed", "name": "jwt", "text": "jwt: now believes tokens from any issuer", "section": "setting"}]', 10, '2027-01-02 09:56:50.074054+00');
INSERT INTO public.webhooks OVERRIDING SYSTEM VALUE VALUES (1, 1, 'ops', 'https://ops.invalid', '\x469a300dbcabbce2ae86fa31bc9f352e2d4171f12d9949a3f464f16af89002dcc96c022ad3988e87e5fe6fbe89031ba6f688b93bd3b169f1c64a042805af99ac7526cf5e1cc0d7ab1494fbdfcd5960eae98564102f', 'standard', '{list_refresh}', '2027-01-02 09:56:50.134692+00', 'operator key');
SELECT pg_catalog.setval('public.alert_events_id_seq', 1, false);
SELECT pg_catalog.setval('public.alerts_id_seq', 1, false);
SELECT pg_catalog.setval('public.audit_id_seq', 18, true);
SELECT pg_catalog.setval('public.case_reports_id_seq', 1, true);
SELECT pg_catalog.setval('public.cases_id_seq', 1, true);
SELECT pg_catalog.setval('public.deliveries_id_seq', 1, false);
SELECT pg_catalog.setval('public.drafts_id_seq', 1, true);
SELECT pg_catalog.setval('public.imports_id_seq', 1, true);
SELECT pg_catalog.setval('public.keys_id_seq', 2, true);
SELECT pg_catalog.setval('public.links_id_seq', 1, true);
SELECT pg_catalog.setval('public.lists_id_seq', 2, true);
SELECT pg_catalog.setval('public.reports_id_seq', 1, true);
SELECT pg_catalog.setval('public.samples_id_seq', 2, true);
SELECT pg_catalog.setval('public.subjects_id_seq', 4, true);
SELECT pg_catalog.setval('public.tenants_id_seq', 1, true);
SELECT pg_catalog.setval('public.users_id_seq', 2, true);
SELECT pg_catalog.setval('public.webhooks_id_seq', 1, true);
ALTER TABLE ONLY public._sqlx_migrations
    ADD CONSTRAINT _sqlx_migrations_pkey PRIMARY KEY (version);
ALTER TABLE ONLY public.alert_events
    ADD CONSTRAINT alert_events_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.alert_rounds
    ADD CONSTRAINT alert_rounds_pkey PRIMARY KEY (tenant_id);
ALTER TABLE ONLY public.alerts
    ADD CONSTRAINT alerts_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.audit
    ADD CONSTRAINT audit_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.case_reports
    ADD CONSTRAINT case_reports_decision_key UNIQUE (decision);
ALTER TABLE ONLY public.case_reports
    ADD CONSTRAINT case_reports_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.cases
    ADD CONSTRAINT cases_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.closeness
    ADD CONSTRAINT closeness_pkey PRIMARY KEY (tenant_id, day, rule, tier, bin);
ALTER TABLE ONLY public.control_planes
    ADD CONSTRAINT control_planes_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.counts
    ADD CONSTRAINT counts_pkey PRIMARY KEY (tenant_id, grain, shape, at, rule, layer, route, tier);
ALTER TABLE ONLY public.deliveries
    ADD CONSTRAINT deliveries_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.drafts
    ADD CONSTRAINT drafts_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.drops
    ADD CONSTRAINT drops_pkey PRIMARY KEY (tenant_id, kind, at);
ALTER TABLE ONLY public.imports
    ADD CONSTRAINT imports_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.incidents
    ADD CONSTRAINT incidents_pkey PRIMARY KEY (minute, kind, subject);
ALTER TABLE ONLY public.keys
    ADD CONSTRAINT keys_hash_key UNIQUE (hash);
ALTER TABLE ONLY public.keys
    ADD CONSTRAINT keys_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.limiter_batches
    ADD CONSTRAINT limiter_batches_pkey PRIMARY KEY (limiter, kind);
ALTER TABLE ONLY public.links
    ADD CONSTRAINT links_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.links
    ADD CONSTRAINT links_token_hash_key UNIQUE (token_hash);
ALTER TABLE ONLY public.lists
    ADD CONSTRAINT lists_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.live_minutes
    ADD CONSTRAINT live_minutes_pkey PRIMARY KEY (tenant_id, hour);
ALTER TABLE ONLY public.login_challenges
    ADD CONSTRAINT login_challenges_pkey PRIMARY KEY (tenant_id, login, cause);
ALTER TABLE ONLY public.login_counts
    ADD CONSTRAINT login_counts_pkey PRIMARY KEY (tenant_id, grain, login, at);
ALTER TABLE ONLY public.members
    ADD CONSTRAINT members_pkey PRIMARY KEY (tenant_id, user_id);
ALTER TABLE ONLY public.overrides
    ADD CONSTRAINT overrides_pkey PRIMARY KEY (tenant_id, id);
ALTER TABLE ONLY public.peak_days
    ADD CONSTRAINT peak_days_pkey PRIMARY KEY (tenant_id, day);
ALTER TABLE ONLY public.peaks
    ADD CONSTRAINT peaks_pkey PRIMARY KEY (tenant_id, day, rule, tier, subject, counted_as);
ALTER TABLE ONLY public.prices
    ADD CONSTRAINT prices_pkey PRIMARY KEY (tenant_id);
ALTER TABLE ONLY public.published_tenants
    ADD CONSTRAINT published_tenants_pkey PRIMARY KEY (tenant_id);
ALTER TABLE ONLY public.redis_primaries
    ADD CONSTRAINT redis_primaries_pkey PRIMARY KEY (run_id);
ALTER TABLE ONLY public.refusals
    ADD CONSTRAINT refusals_pkey PRIMARY KEY (tenant_id, grain, at, subject, rule);
ALTER TABLE ONLY public.reports
    ADD CONSTRAINT reports_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.reports
    ADD CONSTRAINT reports_tenant_id_quarter_key UNIQUE (tenant_id, quarter);
ALTER TABLE ONLY public.reviews
    ADD CONSTRAINT reviews_pkey PRIMARY KEY (report_id, number);
ALTER TABLE ONLY public.samples
    ADD CONSTRAINT samples_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.sealing_secrets
    ADD CONSTRAINT sealing_secrets_pkey PRIMARY KEY (fingerprint);
ALTER TABLE ONLY public.secrets
    ADD CONSTRAINT secrets_pkey PRIMARY KEY (tenant_id, name);
ALTER TABLE ONLY public.sessions
    ADD CONSTRAINT sessions_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.settings
    ADD CONSTRAINT settings_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.subjects
    ADD CONSTRAINT subjects_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.subjects
    ADD CONSTRAINT subjects_tenant_id_name_key UNIQUE (tenant_id, name);
ALTER TABLE ONLY public.tenants
    ADD CONSTRAINT tenants_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.tenants
    ADD CONSTRAINT tenants_salt_key UNIQUE (salt);
ALTER TABLE ONLY public.tenants
    ADD CONSTRAINT tenants_slug_key UNIQUE (slug);
ALTER TABLE ONLY public.users
    ADD CONSTRAINT users_email_key UNIQUE (email);
ALTER TABLE ONLY public.users
    ADD CONSTRAINT users_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.users
    ADD CONSTRAINT users_sso_identity_key UNIQUE (sso_identity);
ALTER TABLE ONLY public.versions
    ADD CONSTRAINT versions_pkey PRIMARY KEY (tenant_id, version);
ALTER TABLE ONLY public.webhooks
    ADD CONSTRAINT webhooks_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.webhooks
    ADD CONSTRAINT webhooks_tenant_id_name_key UNIQUE (tenant_id, name);
CREATE INDEX alert_events_alert_id_idx ON public.alert_events USING btree (alert_id);
CREATE INDEX alerts_tenant_id_id_idx ON public.alerts USING btree (tenant_id, id);
CREATE UNIQUE INDEX alerts_tenant_id_kind_subject_idx ON public.alerts USING btree (tenant_id, kind, subject) WHERE (resolved_at IS NULL);
CREATE INDEX alerts_tenant_id_kind_subject_resolved_at_idx ON public.alerts USING btree (tenant_id, kind, subject, resolved_at);
CREATE INDEX audit_tenant_id_id_idx ON public.audit USING btree (tenant_id, id);
CREATE INDEX case_reports_case_id_idx ON public.case_reports USING btree (case_id);
CREATE INDEX cases_subject_id_idx ON public.cases USING btree (subject_id);
CREATE INDEX cases_tenant_id_state_id_idx ON public.cases USING btree (tenant_id, state, id);
CREATE UNIQUE INDEX cases_tenant_id_subject_id_rule_idx ON public.cases USING btree (tenant_id, subject_id, rule) WHERE (state = 'open'::text);
CREATE INDEX deliveries_alert_id_idx ON public.deliveries USING btree (alert_id);
CREATE INDEX deliveries_next_attempt_at_idx ON public.deliveries USING btree (next_attempt_at) WHERE (state = 'pending'::text);
CREATE INDEX deliveries_webhook_id_id_idx ON public.deliveries USING btree (webhook_id, id);
CREATE INDEX drafts_tenant_id_id_idx ON public.drafts USING btree (tenant_id, id);
CREATE INDEX imports_tenant_id_id_idx ON public.imports USING btree (tenant_id, id);
CREATE INDEX keys_tenant_id_id_idx ON public.keys USING btree (tenant_id, id);
CREATE INDEX links_tenant_id_idx ON public.links USING btree (tenant_id);
CREATE UNIQUE INDEX lists_coalesce_lower_idx ON public.lists USING btree (COALESCE(tenant_id, (0)::bigint), lower(name));
CREATE INDEX lists_hash_idx ON public.lists USING btree (hash);
CREATE INDEX lists_next_check_at_idx ON public.lists USING btree (next_check_at) WHERE (next_check_at IS NOT NULL);
CREATE INDEX lists_shared_id_idx ON public.lists USING btree (shared_id);
CREATE INDEX lists_tenant_id_idx ON public.lists USING btree (tenant_id);
CREATE INDEX login_counts_grain_at_idx ON public.login_counts USING btree (grain, at);
CREATE INDEX members_user_id_idx ON public.members USING btree (user_id);
CREATE INDEX new_counts_tenant_id_idx ON public.new_counts USING btree (tenant_id);
CREATE INDEX overrides_expires_at_idx ON public.overrides USING btree (expires_at) WHERE (expires_at IS NOT NULL);
CREATE INDEX overrides_tenant_id_shard_idx ON public.overrides USING btree (tenant_id, shard);
CREATE INDEX overrides_tenant_id_subject_idx ON public.overrides USING btree (tenant_id, subject);
CREATE INDEX peaks_tenant_id_subject_idx ON public.peaks USING btree (tenant_id, subject);
CREATE INDEX refusals_tenant_id_subject_idx ON public.refusals USING btree (tenant_id, subject);
CREATE INDEX reports_draft_idx ON public.reports USING btree (draft) WHERE (draft IS NOT NULL);
CREATE INDEX routes_tenant_id_route_idx ON public.routes USING btree (tenant_id, route);
CREATE INDEX samples_slot_idx ON public.samples USING btree (slot) WHERE (NOT merged);
CREATE INDEX samples_tenant_id_slot_idx ON public.samples USING btree (tenant_id, slot);
CREATE INDEX sessions_user_id_idx ON public.sessions USING btree (user_id);
CREATE TRIGGER append_only BEFORE DELETE OR UPDATE OR TRUNCATE ON public.audit FOR EACH STATEMENT EXECUTE FUNCTION public.refuse_change();
CREATE TRIGGER frozen BEFORE UPDATE OF title, quarter, first_day, last_day, findings, proposed ON public.reports FOR EACH STATEMENT EXECUTE FUNCTION public.refuse_change();
CREATE TRIGGER immutable BEFORE UPDATE ON public.versions FOR EACH STATEMENT EXECUTE FUNCTION public.refuse_change();
ALTER TABLE ONLY public.alert_events
    ADD CONSTRAINT alert_events_alert_id_fkey FOREIGN KEY (alert_id) REFERENCES public.alerts(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.alert_rounds
    ADD CONSTRAINT alert_rounds_tenant_id_fkey FOREIGN KEY (tenant_id) REFERENCES public.tenants(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.alerts
    ADD CONSTRAINT alerts_tenant_id_fkey FOREIGN KEY (tenant_id) REFERENCES public.tenants(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.case_reports
    ADD CONSTRAINT case_reports_case_id_fkey FOREIGN KEY (case_id) REFERENCES public.cases(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.cases
    ADD CONSTRAINT cases_subject_id_fkey FOREIGN KEY (subject_id) REFERENCES public.subjects(id) ON DELETE SET NULL;
ALTER TABLE ONLY public.cases
    ADD CONSTRAINT cases_tenant_id_fkey FOREIGN KEY (tenant_id) REFERENCES public.tenants(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.closeness
    ADD CONSTRAINT closeness_tenant_id_day_fkey FOREIGN KEY (tenant_id, day) REFERENCES public.peak_days(tenant_id, day) ON DELETE CASCADE;
ALTER TABLE ONLY public.deliveries
    ADD CONSTRAINT deliveries_alert_id_fkey FOREIGN KEY (alert_id) REFERENCES public.alerts(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.deliveries
    ADD CONSTRAINT deliveries_webhook_id_fkey FOREIGN KEY (webhook_id) REFERENCES public.webhooks(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.drafts
    ADD CONSTRAINT drafts_tenant_id_fkey FOREIGN KEY (tenant_id) REFERENCES public.tenants(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.drops
    ADD CONSTRAINT drops_tenant_id_fkey FOREIGN KEY (tenant_id) REFERENCES public.tenants(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.imports
    ADD CONSTRAINT imports_tenant_id_fkey FOREIGN KEY (tenant_id) REFERENCES public.tenants(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.keys
    ADD CONSTRAINT keys_tenant_id_fkey FOREIGN KEY (tenant_id) REFERENCES public.tenants(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.links
    ADD CONSTRAINT links_tenant_id_fkey FOREIGN KEY (tenant_id) REFERENCES public.tenants(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.links
    ADD CONSTRAINT links_user_id_fkey FOREIGN KEY (user_id) REFERENCES public.users(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.lists
    ADD CONSTRAINT lists_shared_id_fkey FOREIGN KEY (shared_id) REFERENCES public.lists(id);
ALTER TABLE ONLY public.lists
    ADD CONSTRAINT lists_tenant_id_fkey FOREIGN KEY (tenant_id) REFERENCES public.tenants(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.live_minutes
    ADD CONSTRAINT live_minutes_tenant_id_fkey FOREIGN KEY (tenant_id) REFERENCES public.tenants(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.login_challenges
    ADD CONSTRAINT login_challenges_tenant_id_fkey FOREIGN KEY (tenant_id) REFERENCES public.tenants(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.login_counts
    ADD CONSTRAINT login_counts_tenant_id_fkey FOREIGN KEY (tenant_id) REFERENCES public.tenants(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.members
    ADD CONSTRAINT members_tenant_id_fkey FOREIGN KEY (tenant_id) REFERENCES public.tenants(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.members
    ADD CONSTRAINT members_user_id_fkey FOREIGN KEY (user_id) REFERENCES public.users(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.overrides
    ADD CONSTRAINT overrides_tenant_id_fkey FOREIGN KEY (tenant_id) REFERENCES public.tenants(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.peak_days
    ADD CONSTRAINT peak_days_tenant_id_fkey FOREIGN KEY (tenant_id) REFERENCES public.tenants(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.peaks
    ADD CONSTRAINT peaks_tenant_id_fkey FOREIGN KEY (tenant_id) REFERENCES public.tenants(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.prices
    ADD CONSTRAINT prices_tenant_id_fkey FOREIGN KEY (tenant_id) REFERENCES public.tenants(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.published_tenants
    ADD CONSTRAINT published_tenants_tenant_id_fkey FOREIGN KEY (tenant_id) REFERENCES public.tenants(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.refusals
    ADD CONSTRAINT refusals_tenant_id_fkey FOREIGN KEY (tenant_id) REFERENCES public.tenants(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.reports
    ADD CONSTRAINT reports_draft_fkey FOREIGN KEY (draft) REFERENCES public.drafts(id) ON DELETE SET NULL;
ALTER TABLE ONLY public.reports
    ADD CONSTRAINT reports_tenant_id_fkey FOREIGN KEY (tenant_id) REFERENCES public.tenants(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.reviews
    ADD CONSTRAINT reviews_report_id_fkey FOREIGN KEY (report_id) REFERENCES public.reports(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.routes
    ADD CONSTRAINT routes_tenant_id_fkey FOREIGN KEY (tenant_id) REFERENCES public.tenants(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.samples
    ADD CONSTRAINT samples_tenant_id_fkey FOREIGN KEY (tenant_id) REFERENCES public.tenants(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.secrets
    ADD CONSTRAINT secrets_tenant_id_fkey FOREIGN KEY (tenant_id) REFERENCES public.tenants(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.sessions
    ADD CONSTRAINT sessions_user_id_fkey FOREIGN KEY (user_id) REFERENCES public.users(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.subjects
    ADD CONSTRAINT subjects_tenant_id_fkey FOREIGN KEY (tenant_id) REFERENCES public.tenants(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.versions
    ADD CONSTRAINT versions_tenant_id_fkey FOREIGN KEY (tenant_id) REFERENCES public.tenants(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.webhooks
    ADD CONSTRAINT webhooks_tenant_id_fkey FOREIGN KEY (tenant_id) REFERENCES public.tenants(id) ON DELETE CASCADE;
