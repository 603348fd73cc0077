# A stand-in for nixpkgs, which is too large to be had offline.
#
# A package is a placeholder that holds its arguments as JSON. The builders work, though: they run
# the flake's scripts with this machine's programs, and Nix checks each wheel against its hash.
# `host.json` says where the programs and the downloaded wheels are.
{
  outputs = { self }:
    let
      host = builtins.fromJSON (builtins.readFile ./host.json);
      named = make: names: builtins.listToAttrs (map (name: { inherit name; value = make name; }) names);
      packagesFor = system:
        let
          run = name: variables: script: derivation (variables // {
            inherit name system;
            builder = "/bin/bash";
            # Nix kills a builder that closes its output, as `cp` does. So bash must outlast the script.
            args = [ "-euc" "${script}\nexit" ];
            PATH = "/usr/bin:/bin";
          });
          make = name: arguments: run name { given = builtins.toJSON arguments; } "mkdir $out";
          plain = named (name: make name { });
        in
        plain [
          "autoPatchelfHook" "bashInteractive" "bubblewrap" "cargo" "coreutils" "diffutils" "findutils" "gawk"
          "gcc" "git" "gnugrep" "gnumake" "gnused" "gnutar" "go" "gzip" "nodejs" "procps" "ripgrep" "rustc"
          "util-linux" "uv"
        ] // {
          python3 = make "python3" { } // {
            withPackages = choose: make "python3-env" (choose (plain [ "pip" "pytest" ]));
          };
          python314 = { interpreter = host.python; sitePackages = "lib/python3.14/site-packages"; };
          dockerTools = plain [ "binSh" "usrBinEnv" "caCertificates" "fakeNss" ] // {
            buildLayeredImage = make "image";
          };
          lib.makeBinPath = packages: builtins.concatStringsSep ":" (map (package: "${package}/bin") packages);
          mkShell = make "shell";

          fetchPypi = { format, pname, version, dist, python, abi, platform, sha256 }:
            let name = "${pname}-${version}-${python}-${abi}-${platform}.whl";
            in run name { outputHash = sha256; outputHashAlgo = "sha256"; } "cp ${host.wheels}/${name} $out";
          runCommand = run;
          stdenv.cc.cc.lib = make "gcc-lib" { };
          stdenv.mkDerivation = arguments: run arguments.pname arguments ''
            cp -R --no-preserve=mode $src source && cd source
            eval "$installPhase"
          '';
          writeShellScriptBin = name: text: run name { text = "#!/bin/bash\n${text}"; } ''
            mkdir -p $out/bin && echo "$text" >$out/bin/$name && chmod +x $out/bin/$name
          '';
        };
    in
    { legacyPackages = named packagesFor [ "x86_64-linux" "aarch64-linux" "aarch64-darwin" ]; };
}
