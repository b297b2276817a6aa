import { readPackage, type Package } from './bundled-packages.ts';

const purlOf = ({ name, version }: Package): string =>
  `pkg:npm/${name.replace('@', '%40')}@${encodeURIComponent(version)}`;

const componentOf = (one: Package): object => ({
  type: 'library',
  'bom-ref': purlOf(one),
  name: one.name,
  version: one.version,
  purl: purlOf(one),
  licenses: [{ expression: one.license }],
});

/** A CycloneDX list of the bundled packages. It has no time or serial number, so that two builds give the same file. */
export function sbom(packages: readonly Package[]): object {
  const steward = readPackage('.');
  return {
    bomFormat: 'CycloneDX',
    specVersion: '1.6',
    version: 1,
    metadata: { component: componentOf(steward) },
    components: packages.map(componentOf),
    dependencies: [{ ref: purlOf(steward), dependsOn: packages.map(purlOf) }],
  };
}
